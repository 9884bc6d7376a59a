"""`ranvier predict`: streams inputs through a model on every core, and writes the results in order."""

import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ranvier.cli.formats import FORMATS, Format, Rendered, format_for
from ranvier.errors import BadInput
from ranvier.inputs.folders import FileOptions
from ranvier.inputs.tables.table import Table
from ranvier.memory import tune_for_serving
from ranvier.predictor import Predictor
from ranvier.runtime.session import CPU
from ranvier.settings import core_count
from ranvier.system import START_METHOD
from ranvier.tasks import read_options
from ranvier.tasks.base import Task
from ranvier.tasks.files import Chunk, read_chunks

FEWEST_SHARED_CHUNKS = 4  # fewer are done before other processes could start
MOST_ERRORS_SHOWN = 100  # the output has them all

_predictor = cache(Predictor)  # a forked worker finds it already loaded


class Job(NamedTuple):
    model: str
    task_name: str | None
    settings: dict[str, str]  # the task's options

    @property
    def task(self) -> Task[Any]:
        return _predictor(self.model).task(self.task_name)


def predict_files(job: Job, paths: list[Path], files: FileOptions, output: Path | None, form: str | None) -> bool:
    """Whether every input was answered."""
    kind, task = FORMATS[format_for(output, form)], job.task
    read_options(type(task), job.settings)
    if output and output.exists() and any(path.exists() and output.samefile(path) for path in paths):
        raise BadInput(f"{output} is both an input and the output")
    tune_for_serving()
    chunks = read_chunks(task, paths, files, _tell, output)
    first = list(islice(chunks, FEWEST_SHARED_CHUNKS))
    chosen = kind(task, next((chunk for chunk in first if isinstance(chunk, Table)), None))
    is_shared = len(first) == FEWEST_SHARED_CHUNKS and core_count() > 1 and task.model.session.provider == CPU
    each_in_order = _on_every_core if is_shared else map
    done = failed = 0
    with chosen.writing(output) as write, _progress(is_wanted=bool(output) or not sys.stdout.isatty()) as progress:
        bar = progress.add_task("", total=None)
        for rendered in each_in_order(partial(_render, job, chosen), chain(first, chunks)):
            write(rendered.content)
            for error in rendered.errors[: max(0, MOST_ERRORS_SHOWN - failed)]:
                _tell(error)
            done, failed, share = done + rendered.inputs, failed + len(rendered.errors), rendered.share_read
            progress.update(bar, description=f"{done:,} inputs", total=share and 1, completed=share, refresh=True)
    if failed > MOST_ERRORS_SHOWN:
        _tell(f"{failed:,} of {done:,} inputs failed; the output has each one's error")
    return not failed


def _tell(message: str) -> None:
    print(f"ranvier: {message}", file=sys.stderr)


def _progress(*, is_wanted: bool) -> Progress:
    columns, console = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()), Console(stderr=True)
    is_shown = is_wanted and console.is_terminal
    # With no thread of its own, which would not be safe to fork beside.
    return Progress(
        *columns, console=console, transient=True, disable=not is_shown, auto_refresh=False, redirect_stdout=False
    )


def _render(job: Job, chosen: Format, chunk: Chunk) -> Rendered:
    rendered = chosen.render(job.task, chunk, read_options(type(job.task), job.settings))
    return rendered._replace(share_read=chunk.share_read) if isinstance(chunk, Table) else rendered


def _on_every_core(render: Callable[[Chunk], Rendered], chunks: Iterator[Chunk]) -> Iterator[Rendered]:
    with ProcessPoolExecutor(cores := core_count(), multiprocessing.get_context(START_METHOD)) as pool:
        running: deque[Future[Rendered]] = deque()  # a few at a time, so that memory stays constant
        for chunk in chunks:
            running.append(pool.submit(render, chunk))
            if len(running) > 2 * cores:
                yield running.popleft().result()
        yield from (future.result() for future in running)
