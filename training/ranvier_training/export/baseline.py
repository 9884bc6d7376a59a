"""The histograms of the user's own data, by which a server tells whether its traffic has drifted."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from ranvier.manifest import Histogram
from ranvier.monitoring.drift import histogram_of
from ranvier.predictor import Predictor
from ranvier.tasks.base import Result, is_answer
from ranvier_training.datasets.labelled import DataOptions
from ranvier_training.evaluation import asking, scoring

MOST_EXAMPLES = 2000


def baseline_of(predictor: Predictor, path: Path, options: DataOptions) -> dict[str, Histogram]:
    """Results come from the held-out examples alone, since a model is surer of those that it learned from."""
    task, ask = predictor.task(), asking.in_process(predictor)

    def answered(*, only_held_out: bool) -> list[tuple[Any, Result]]:
        def listen(name: str, inputs: Sequence[Any]) -> list[Result]:
            results = ask(name, inputs)
            pairs.extend(pair for pair in zip(inputs, results, strict=True) if is_answer(pair[1]))
            return results

        pairs: list[tuple[Any, Result]] = []
        scoring.on_own_data(predictor, listen, path, options, only_held_out=only_held_out)
        return Random(0).sample(pairs, min(len(pairs), MOST_EXAMPLES))

    features = task.input_features([task.from_python(given) for given, _ in answered(only_held_out=False)])
    features |= task.result_features([result for _, result in answered(only_held_out=True)])
    return {name: histogram_of(values) for name, values in features.items()}
