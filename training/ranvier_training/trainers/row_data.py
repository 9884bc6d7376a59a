"""Rows as tensors, and the part of the graph that makes the same tensors of what callers send."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from ranvier.runtime.graph import set_items
from ranvier_training.datasets import tables
from ranvier_training.datasets.features import Earlier, Feature
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.datasets.tables import Rows
from ranvier_training.fit import Run, Schedule
from ranvier_training.trainers.trained import Front
from ranvier_training.weights import earlier_manifest

INPUT = "rows"
LEAST_EPOCH = 1000  # rows
FEWEST_TO_CHOOSE_BY = 300  # held-out rows; on fewer, the best epoch is only the luckiest, so the last is kept


class Standardise(nn.Module):
    """Gives every column a mean of 0 and a spread of 1, inside the graph, so that callers send raw measurements.

    A missing number becomes the mean. For each column in `gaps`, one is added that says whether it was missing.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, rows: Tensor, gaps: Sequence[int] = ()) -> None:
        super().__init__()
        mean = rows.double().nanmean(dim=0).nan_to_num()
        spread = torch.where(rows.isnan(), mean, rows).std(dim=0).float()
        is_flag = ((rows == 0) | (rows == 1) | rows.isnan()).all(dim=0)  # scaled up, a rare one would drown the rest
        self.register_buffer("mean", mean.float())
        self.register_buffer("spread", torch.where(is_flag, 0.5, torch.where(spread > 0, spread, 1)))
        self.gaps, self.width = list(gaps), rows.size(1) + len(gaps)

    def forward(self, rows: Tensor) -> Tensor:
        standardised = (rows - self.mean) / self.spread
        if not self.gaps:
            return standardised
        is_missing = rows.isnan()
        return torch.cat([torch.where(is_missing, 0, standardised), is_missing[:, self.gaps].float()], dim=1)


def own_rows(run: Run, *, is_number: bool) -> Rows:
    assert run.data
    earlier = Earlier.of(earlier_manifest(run.predecessor), earlier_manifest(run.start_from))
    return tables.read_rows(run.data, run.data_options, earlier, is_number=is_number)


def steady(schedule: Schedule, held_out: Sized) -> tuple[Schedule, bool]:
    """The schedule to follow, and whether to keep the best epoch."""
    can_choose = len(held_out) >= FEWEST_TO_CHOOSE_BY
    return schedule if can_choose else replace(schedule, patience=schedule.epochs), can_choose


def as_tensor(examples: Sequence[Labelled], features: Sequence[Feature]) -> Tensor:
    """A category becomes a column for each of its values, with a 1 in its own."""
    parts = []
    for feature, values in zip(features, zip(*(each.input for each in examples), strict=True), strict=True):
        if feature.categories:
            places = {category: place for place, category in enumerate(feature.categories)}
            parts.append(
                torch.tensor([places.get(value, -1) for value in values])[:, None] == torch.arange(len(places))
            )
        else:
            parts.append(torch.tensor(values)[:, None])
    return torch.cat([part.float() for part in parts], dim=1)


def gaps_in(features: Sequence[Feature]) -> list[int]:
    """The places in `as_tensor` of the numbers that may be missing."""
    flags = [feature.has_gaps and not feature.categories for feature in features for _ in feature.categories or [""]]
    return [place for place, has_gaps in enumerate(flags) if has_gaps]


def described(rows: Rows) -> dict[str, Any]:
    """For the manifest."""
    is_named = [feature.name for feature in rows.features if not feature.name.isdigit()] or not rows.label.isdigit()
    options: dict[str, object] = {"label": rows.label, "features": rows.features}
    if not is_named:
        options["places"] = [int(feature.name) - 1 for feature in rows.features]
    return {"columns": [feature.name for feature in rows.features] if is_named else [], "options": options}


def front_for(features: Sequence[Feature]) -> Front | None:
    """A model of numbers alone takes one matrix."""
    return partial(_take_columns, features) if any(feature.categories for feature in features) else None


def _take_columns(features: Sequence[Feature], model: onnx.ModelProto) -> dict[str, Any]:
    """Does `as_tensor` in the graph, which then has an input for each column. Returns an example of those."""
    graph, taken = model.graph, {name for node in model.graph.node for name in (*node.input, *node.output)}
    inputs, nodes, parts, example = [], [], [], {}
    for place, feature in enumerate(features):
        name = f"column {feature.name}" if feature.name in taken else feature.name
        kind = TensorProto.STRING if feature.categories else TensorProto.FLOAT
        inputs.append(helper.make_tensor_value_info(name, kind, ["batch", 1]))
        example[name] = [[feature.categories[-1] if feature.categories else 1.0]]
        parts.append(f"{INPUT}/{place}" if feature.categories else name)
        if feature.categories:
            encoding: dict[str, Any] = {"cats_strings": list(feature.categories), "zeros": 1}
            nodes.append(
                helper.make_node("OneHotEncoder", [name], [f"{parts[-1]}/hot"], domain="ai.onnx.ml", **encoding)
            )
            nodes.append(helper.make_node("Flatten", [f"{parts[-1]}/hot"], [parts[-1]]))
    set_items(graph.node, [*nodes, helper.make_node("Concat", parts, [INPUT], axis=1), *graph.node])
    set_items(graph.input, inputs)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    return example
