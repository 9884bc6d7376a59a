"""What `ranvier study` does: repeats each arm of a comparison with several seeds, and reports a table and a plot."""

import importlib
import json
import pkgutil
import re
from collections.abc import Callable, Iterator
from concurrent.futures import as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from loky import get_reusable_executor
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tqdm import tqdm

from ranvier.errors import SetupError
from ranvier.files import write_atomically
from ranvier_training import studies
from ranvier_training.fit import Run

type Measures = dict[str, Any]  # a number is a column of the table; anything else is for the plot
type Results = dict[str, list[Measures]]  # by arm, one for each seed


@dataclass(frozen=True)
class Study:
    title: str
    arms: dict[str, Any]  # each one's settings
    trial: Callable[[Any, Run, bool], Measures]  # given an arm's settings, and whether to be quick
    plot: Callable[[Figure, Results], None]
    repeats: int = 3


def find(name: str) -> Study:
    known = [module.name.replace("_", "-") for module in pkgutil.iter_modules(studies.__path__)]
    if name not in known:
        raise SetupError(f"there is no study '{name}'; expected one of {', '.join(known)}")
    study: Study = importlib.import_module(f"{studies.__name__}.{name.replace('-', '_')}").STUDY
    return study


def conduct(name: str, run: Run, *, is_quick: bool, jobs: int) -> Results:
    """Each finished trial is kept beside the checkpoints, so a study that was stopped goes on from there."""
    study = find(name)
    seeds = range(run.seed, run.seed + (min(2, study.repeats) if is_quick else study.repeats))
    trials = [(name, arm, replace(run, seed=seed, is_quiet=True), is_quick) for seed in seeds for arm in study.arms]
    if jobs > 1 and (missing := [trial for trial in trials if not _record(*trial).exists()]):
        pool = get_reusable_executor(jobs, env={"OMP_NUM_THREADS": "1"})
        for done in tqdm(as_completed([pool.submit(_trial, *trial) for trial in missing]), name, len(missing)):
            done.result()
    results: Results = {arm: [] for arm in study.arms}
    for trial in tqdm(trials, name, disable=jobs > 1):
        results[trial[1]].append(_trial(*trial))
    return results


def _record(name: str, arm: str, run: Run, is_quick: bool) -> Path:
    return run.checkpoint(name, find(name).arms[arm], is_quick).with_suffix(".json")


def _trial(name: str, arm: str, run: Run, is_quick: bool) -> Measures:
    study, record = find(name), _record(name, arm, run, is_quick)
    if not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(run.seed)
        write_atomically(record, json.dumps(study.trial(study.arms[arm], run, is_quick)).encode())
    measures: Measures = json.loads(record.read_bytes())
    return measures


def report(name: str, results: Results, page: Path) -> str:
    """Writes the table between the study's marks in the page, and the plot beside it. Returns the table."""
    study, picture = find(name), Path(page.stem, f"{name}.png")
    (page.parent / picture).parent.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    study.plot(figure, results)
    figure.savefig(page.parent / picture, dpi=80)

    table, repeats = "\n".join(_table(results)), len(next(iter(results.values())))
    section = (
        f"<!-- {name} -->\n{table}\n\nMean and standard deviation over {repeats} seeds.\n\n"
        f"![{study.title}]({picture.as_posix()})\n<!-- /{name} -->"
    )
    text = page.read_text(encoding="utf-8") if page.exists() else "# Studies\n"
    text, found = re.subn(f"<!-- {name} -->.*<!-- /{name} -->", lambda _: section, text, flags=re.DOTALL)
    write_atomically(page, (text if found else f"{text}\n## {study.title}\n\n{section}\n").encode())
    return table


def _table(results: Results) -> Iterator[str]:
    """Neighbouring arms with the same measures share a table."""
    shown: list[str] = []
    for arm, trials in results.items():
        columns = [name for name, value in trials[0].items() if isinstance(value, int | float)]
        if columns != shown:
            yield from [""] * bool(shown)
            yield f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}"
            shown = columns
        values = np.array([[trial[column] for column in columns] for trial in trials])
        cells = (
            f"{mean:.4g} ± {spread:.2g}" for mean, spread in zip(values.mean(0), values.std(0, ddof=1), strict=True)
        )
        yield f"| {arm} | {' | '.join(cells)} |"


def curves(axes: Axes, results: Results, measure: str, steps: Any = None, **labels: str) -> None:
    """For each arm, the mean of a list of numbers, in a band from the lowest seed to the highest."""
    for arm, trials in results.items():
        values = np.array([trial[measure] for trial in trials])
        places = np.arange(1, values.shape[1] + 1) if steps is None else steps
        axes.plot(places, values.mean(axis=0), label=arm)
        axes.fill_between(places, values.min(axis=0), values.max(axis=0), alpha=0.2)
    axes.set(**labels)
    axes.legend(fontsize="small")


def bars(axes: Axes, results: Results, measure: str) -> None:
    values = np.array([[trial[measure] for trial in trials] for trials in results.values()])
    axes.barh(list(results), values.mean(axis=1), xerr=values.std(axis=1, ddof=1))
    axes.set(xlabel=measure, ylim=(len(results) - 0.5, -0.5))


def starting(results: Results, prefix: str) -> Results:
    return {arm.removeprefix(prefix): trials for arm, trials in results.items() if arm.startswith(prefix)}
