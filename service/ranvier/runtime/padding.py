"""Merges sequences of different lengths, by padding them under their mask, where that changes no answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ranvier.errors import RanvierError
from ranvier.runtime.probes import agree
from ranvier.runtime.session import CPU, CUDA, Session
from ranvier.runtime.signature import ANY_SIZE, DTYPES, Signature, Tensors

IDS, MASK, TYPES = "input_ids", "attention_mask", "token_type_ids"
RUN_POSITIONS = 8  # a run of its own costs about as much as this much padding
MOST_POSITIONS = {CPU: 384, CUDA: 16_384}  # in one run; on a CPU, more leave the cache
_TRIALS = ((3, 7, 13), (9, 37))  # lengths that are run together


@dataclass(frozen=True)
class Padding:
    per_token: frozenset[str]  # the outputs whose second dimension is the length


def find_padding(session: Session, signature: Signature) -> Padding | None:
    """For a model whose rows are independent. None unless it has a mask, and trial batches bear the mask out."""
    inputs, names = signature.inputs, list(signature.outputs)
    if not {IDS, MASK} <= inputs.keys() <= {IDS, MASK, TYPES}:
        return None
    if any(spec.shape != (ANY_SIZE, ANY_SIZE) for spec in inputs.values()):
        return None
    random, found = np.random.default_rng(0), set()
    try:
        for lengths in _TRIALS:
            rows = [_made_up(signature, length, random) for length in lengths]
            together = session.run(names, padded(rows))
            for row, (length, tensors) in enumerate(zip(lengths, rows, strict=True)):
                for name, alone, merged in zip(names, session.run(names, tensors), together, strict=True):
                    if is_per_token := (alone.shape[1:2], merged.shape[1:2]) == ((length,), (max(lengths),)):
                        merged = merged[:, :length]
                    found |= {(name, is_per_token)} if length < max(lengths) else set()
                    if not agree(alone, merged[row : row + 1]):
                        return None
    except RanvierError:
        return None
    is_consistent = len(found) == len(names)
    return Padding(frozenset(name for name, is_per_token in found if is_per_token)) if is_consistent else None


def _made_up(signature: Signature, length: int, random: np.random.Generator) -> Tensors:
    values = {IDS: random.integers(3, 30, (1, length)), MASK: np.ones((1, length)), TYPES: np.zeros((1, length))}
    return {name: values[name].astype(DTYPES[spec.datatype]) for name, spec in signature.inputs.items()}


def padded(parts: Sequence[Tensors]) -> Tensors:
    """One batch, with zeros after each row's end."""
    shape = sum([len(part[MASK]) for part in parts]), max([part[MASK].shape[1] for part in parts])
    batch = {name: np.zeros(shape, array.dtype) for name, array in parts[0].items()}
    start = 0
    for part in parts:
        rows, length = part[MASK].shape
        for name, array in part.items():
            batch[name][start : start + rows, :length] = array
        start += rows
    return batch


def can_pad(tensors: Tensors) -> bool:
    """A row that is all masked attends to every position, and so would to the padding."""
    mask = tensors[MASK]
    return all(array.shape == mask.shape for array in tensors.values()) and bool(mask.any(axis=1).all())


def neighbours(shapes: Sequence[tuple[int, int]], most_rows: int, most_positions: int) -> list[int]:
    """Which of these (rows, length) to run with the first: the nearest in length, while that costs less than apart."""
    chosen, (rows, longest) = [0], shapes[0]
    for index in sorted(range(1, len(shapes)), key=lambda index: abs(shapes[index][1] - shapes[0][1])):
        more, length = shapes[index]
        waste = rows * (length - longest) if length > longest else more * (longest - length)
        if (
            waste <= RUN_POSITIONS
            and (rows + more) * max(length, longest) <= most_positions
            and rows + more <= most_rows
        ):
            chosen.append(index)
            rows, longest = rows + more, max(length, longest)
    return chosen


def by_length(lengths: Sequence[int], most_positions: int, *, may_pad: bool) -> list[list[int]]:
    """All of them, as runs of indices."""
    runs: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        run, length = runs[-1] if runs else [], lengths[index]
        waste = len(run) * (length - lengths[run[-1]]) if run else 0
        if run and waste <= RUN_POSITIONS * may_pad and (len(run) + 1) * length <= most_positions:
            run.append(index)
        else:
            runs.append([index])
    return runs
