"""The way from a decoded request to its answer."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from ranvier.engine.call import Call, Ledger
from ranvier.engine.catalogue import Catalogue
from ranvier.engine.comparison import Comparison, outputs_agree
from ranvier.engine.offload import LONG_SECONDS, Offloader
from ranvier.engine.served import Served
from ranvier.errors import BadInput, SetupError
from ranvier.runtime.batcher import NotAtOnce
from ranvier.runtime.repository import Repository
from ranvier.runtime.session import choose_hardware
from ranvier.runtime.signature import Array, Demand, Tensors
from ranvier.settings import Settings
from ranvier.tasks.base import Options, Result, Task, Work, is_answer

Reply = TypeVar("Reply")
Present = Callable[[Served, list[Result]], Reply]  # may run on a thread

MOST_RUNNING_MODELS = 32  # each model runs on one thread at a time, so a slow one starves no other


class Engine:
    def __init__(self, settings: Settings, worker: int = 0) -> None:
        self.settings, self.hardware = settings, choose_hardware(settings, worker)
        self.ledger, self.offloader = Ledger(settings), Offloader()
        serve = partial(Served, settings=settings, threads=ThreadPoolExecutor(MOST_RUNNING_MODELS, "ranvier-run"))
        self.repository = Repository(settings.models, settings.keep_versions, self.hardware, serve)
        self.catalogue = Catalogue(self.repository)

    def load(self) -> None:
        """Fails when nothing can be served, or when a file that was asked for by name cannot."""
        self.repository.sync()
        deployments = self.repository.deployments
        named = {path.stem for path in self.settings.models if path.is_file()}
        broken = [(name, deployment.failures) for name, deployment in deployments.items() if not deployment.versions]
        for name, failures in broken:
            if failures and (name in named or len(broken) == len(deployments)):
                raise SetupError(f"cannot serve {name}: {next(iter(failures.values()))}")
        if not deployments:
            places = ", ".join(map(str, self.settings.models))
            raise SetupError(f"no model to serve in {places}; expected NAME.onnx or NAME/VERSION/model.onnx")
        self.repository.log_changes({})

    def admit(self, call: Call, name: str, version: str | None) -> Served:
        """Before the request is decoded, so that refusing it costs little."""
        served, call.rival = self.catalogue.route(name, version)
        call.admit_to(served)
        return served

    def infer(
        self, call: Call, served: Served, tensors: Tensors, demand: Demand, done: Callable[[list[Array]], None]
    ) -> None:
        if call.rival:
            done = partial(self._infer_again, served, call.rival, tensors, demand, done)
        served.batcher.submit(tensors, demand, call, done)

    def predict(
        self,
        call: Call,
        task: str,
        inputs: Sequence[Any],
        options: Options,
        present: Present[Reply],
        done: Callable[[Reply], None],
    ) -> None:
        served, rival = self.catalogue.route_task(task, options.model, options.version)
        call.admit_to(served)
        if rival is None:
            self._run_task(call, served, task, inputs, options, present, done)
            return

        def present_both(served: Served, results: list[Result]) -> tuple[Reply, list[list[str]]]:
            return present(served, results), _gists(task, served, results)

        def predict_again(both: tuple[Reply, list[list[str]]]) -> None:
            done(both[0])
            with self._comparison(served, rival, both[1].__eq__) as comparison:
                rival.batcher.admit()
                if task not in rival.tasks:
                    raise BadInput("the versions have different tasks")
                self._run_task(comparison, rival, task, inputs, options, partial(_gists, task), comparison.judge)

        self._run_task(call, served, task, inputs, options, present_both, predict_again)

    def only_version(self, name: str, version: str | None) -> Served:
        """For work that skips the queue, which split traffic, a backlog or a shortage of memory rules out."""
        served = self.catalogue.version(name, version) if version else self.catalogue.deployment(name).only
        if served is None or served.batcher.is_busy or self.ledger.bytes_held > self.ledger.byte_limit:
            raise NotAtOnce
        return served

    def _run_task(
        self,
        call: Call,
        served: Served,
        name: str,
        inputs: Sequence[Any],
        options: Options,
        present: Present[Reply],
        done: Callable[[Reply], None],
    ) -> None:
        task = served.tasks[name]
        cost = _cost(task, inputs)

        def run(work: Work) -> None:
            def conclude(outputs: list[list[Array]]) -> Reply:
                return present(served, served.counted(task, work.finish(outputs)))

            def complete(outputs: list[list[Array]]) -> None:
                self.offloader.run(work.finish_seconds, call, partial(conclude, outputs), done, is_late=True)

            served.batcher.submit_in_turn(work.batches, work.outputs, call, complete)

        self.offloader.run(cost, call, partial(task.prepare, inputs, options), run)

    def _infer_again(
        self,
        served: Served,
        rival: Served,
        tensors: Tensors,
        demand: Demand,
        done: Callable[[list[Array]], None],
        outputs: list[Array],
    ) -> None:
        done(outputs)
        with self._comparison(served, rival, partial(outputs_agree, outputs)) as comparison:
            rival.batcher.admit()
            if rival.signature.inputs.keys() != tensors.keys():
                raise BadInput("the versions have different inputs")
            comparison.hold(sum(array.nbytes for array in tensors.values()))
            rival.batcher.submit(
                tensors, rival.signature.demand_of(tensors, demand.outputs), comparison, comparison.judge
            )

    @contextmanager
    def _comparison(self, served: Served, rival: Served, matches: Callable[[Any], bool]) -> Iterator[Comparison]:
        deployment = self.repository.deployments.get(served.model.name)
        comparison = Comparison(self.ledger, rival if deployment and rival is deployment.shadow else served, matches)
        try:
            yield comparison
        except Exception as error:
            comparison.fail(error)


def _cost(task: Task[Any], inputs: Sequence[Any]) -> float:
    """Stops adding once the work is known to be long, since even reading a header takes time."""
    total = 0.0
    for given in inputs:
        total += task.cost(given)
        if total > LONG_SECONDS:
            break
    return total


def _gists(task: str, served: Served, results: list[Result]) -> list[list[str]]:
    return [served.tasks[task].comparison_key(result) for result in filter(is_answer, results)]
