"""Tensors as a few named features, with a value for each row, to watch for drift."""

from collections.abc import Sequence

import numpy as np

from ranvier.runtime.signature import Array

type Features = dict[str, Array]  # of float32, or of strings

MOST_COLUMNS = 128  # a wider tensor is summarised, unless its columns have names
MOST_NAMED_COLUMNS = 512
LONGEST_CATEGORY = 100  # characters


def as_feature(values: Array | Sequence[object]) -> Array:
    array = np.asarray(values)
    if array.dtype.kind in "OU" and any(isinstance(each, str) for each in array.flat):
        return np.array([str(each)[:LONGEST_CATEGORY] for each in array.flat], object)
    with np.errstate(over="ignore"):
        return array.astype(np.float32)


def of_input(name: str, table: Array, columns: Sequence[str], *, is_fixed: bool) -> Features:
    """`table` has a flat row for each request's row."""
    width = table.shape[1]
    if is_fixed and width <= (MOST_NAMED_COLUMNS if columns else MOST_COLUMNS):
        names = columns or ([name] if width == 1 else [f"{name}[{place}]" for place in range(width)])
        return {own: as_feature(column) for own, column in zip(names, table.T, strict=True)}
    size = {} if is_fixed else {f"{name}: size": as_feature([width] * len(table))}
    if table.dtype.kind == "O":
        return size | of_texts(name, [" ".join(row) for row in table.tolist()])
    return size | of_numbers(name, as_feature(table))


def of_output(name: str, table: Array, *, are_scores: bool) -> Features:
    if table.shape[1] == 1:
        return {f"output {name}": as_feature(table[:, 0])}
    if table.dtype.kind == "O":
        return {}
    if are_scores:
        best = {"class": table.argmax(axis=1).astype(str), "top score": table.max(axis=1)}
        return {f"output {name}: {what}": as_feature(values) for what, values in best.items()}
    return of_numbers(f"output {name}", as_feature(table))


@np.errstate(all="ignore")
def of_numbers(name: str, table: Array) -> Features:
    """Noise raises the roughness, which is the mean step from one number to the next."""
    steps = np.abs(np.diff(table, axis=1)).mean(axis=1) if table.shape[1] > 1 else 0 * table[:, 0]
    summary = {"mean": table.mean(axis=1), "spread": table.std(axis=1), "roughness": steps}
    return {f"{name}: {what}": as_feature(values) for what, values in summary.items()}


def of_texts(name: str, texts: Sequence[str]) -> Features:
    """From the start of each, so that a long one costs no more."""
    starts = [text[:1000] or " " for text in texts]
    summary: dict[str, Sequence[float]] = {
        "length": list(map(len, texts)),
        "word length": [len(start) / (len(start.split()) or 1) for start in starts],
        "share of capitals": [sum(map(str.isupper, start)) / len(start) for start in starts],
        "share of digits": [sum(map(str.isdigit, start)) / len(start) for start in starts],
        "share beyond ASCII": [1 - len(start.encode("ascii", "ignore")) / len(start) for start in starts],
    }
    return {f"{name}: {what}": as_feature(values) for what, values in summary.items()}
