"""`ranvier predict`: streams inputs through a model on every core, and writes the results in order."""

import multiprocessing
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import nullcontext
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from rich.console import Console

from ranvier.cli.readers import read_inputs
from ranvier.cli.writers import WRITERS
from ranvier.errors import BadInput, RanvierError
from ranvier.inputs.folders import Named
from ranvier.memory import tune_for_serving
from ranvier.predictor import Predictor
from ranvier.runtime.session import CPU
from ranvier.settings import core_count
from ranvier.system import START_METHOD
from ranvier.tasks.base import Result, is_answer

CHUNK_INPUTS, CHUNK_BYTES = 128, 100_000

_predictor = cache(Predictor)  # a forked worker finds it already loaded


def predict_files(
    model: str, task: str | None, paths: list[Path], output: Path | None, form: str | None, *, by_line: bool
) -> bool:
    """Whether every input was answered."""
    chosen = _predictor(model).task(task)
    tune_for_serving()
    suffix = output.suffix.lower().lstrip(".") if output else ""
    writer = WRITERS[form or (suffix if suffix in WRITERS else "jsonl")](chosen)
    if output and output.exists() and any(path.exists() and output.samefile(path) for path in paths):
        raise BadInput(f"{output} is both an input and the output")
    chunks = _chunks(read_inputs(chosen, paths, by_line=by_line, skipping=output))
    done = failed = 0
    console = Console(stderr=True)
    with (
        output.open("w", encoding="utf-8", newline="") if output else nullcontext(sys.stdout) as file,
        console.status("") if output else nullcontext() as status,
    ):
        file.write(writer.header())
        for results in _answers(model, task, chunks):
            for name, result in results:
                file.write(writer.entry(name, result))
                if not is_answer(result):
                    failed += 1
                    print(f"ranvier: {name}: {result['error']}", file=sys.stderr)
            done += len(results)
            if status:
                status.update(f"{done:,} inputs")
    return not failed


def _chunks(inputs: Iterable[Named]) -> Iterator[list[Named]]:
    chunk: list[Named] = []
    size = 0
    for named in inputs:
        own = len(named[1]) if isinstance(named[1], str | bytes) else 0
        if chunk and (len(chunk) == CHUNK_INPUTS or size + own > CHUNK_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(named)
        size += own
    if chunk:
        yield chunk


def _answers(model: str, task: str | None, chunks: Iterator[list[Named]]) -> Iterator[list[tuple[str, Result]]]:
    first, cores = list(islice(chunks, 4)), core_count()
    if len(first) < 4 or cores == 1 or _predictor(model).model.session.provider != CPU:
        yield from (_answer(model, task, chunk) for chunk in chain(first, chunks))
        return
    with ProcessPoolExecutor(cores, multiprocessing.get_context(START_METHOD)) as pool:
        running: deque[Future[list[tuple[str, Result]]]] = deque()  # a few at a time, so that memory stays constant
        for chunk in chain(first, chunks):
            running.append(pool.submit(_answer, model, task, chunk))
            if len(running) > 2 * cores:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _answer(model: str, task: str | None, chunk: list[Named]) -> list[tuple[str, Result]]:
    usable: list[Any] = [given for _, given in chunk if not isinstance(given, RanvierError)]
    try:
        results = iter(_predictor(model).predict(usable, task))
    except RanvierError as error:  # none was usable, and each may have a reason of its own
        if len(chunk) > 1:
            return [answer for named in chunk for answer in _answer(model, task, [named])]
        return [(chunk[0][0], {"error": str(error)})]
    return [
        (name, {"error": str(given)} if isinstance(given, RanvierError) else next(results)) for name, given in chunk
    ]
