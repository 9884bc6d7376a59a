"""One worker's opinion of a new version, from asking it what the serving one was asked.

A reason names inputs, shapes and columns. It never quotes a value or an error, which may hold a caller's data.
"""

import copy
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from time import monotonic, thread_time
from typing import Any, NamedTuple

import numpy as np

from ranvier.engine.comparison import AGREED, compare_outputs, has_non_finite
from ranvier.engine.samples import Kept, Question, TensorSample
from ranvier.engine.served import Served
from ranvier.errors import BadInput
from ranvier.runtime.merging import in_parts, join_parts
from ranvier.runtime.session import stop_switch
from ranvier.runtime.signature import DATATYPES, DTYPES, Array, Signature
from ranvier.runtime.verdict import Cause, Verdict
from ranvier.tasks.base import is_answer
from ranvier.tasks.rows.row_task import RowTask, UploadedRow

REPLAY_SECONDS = 3  # after which no further request is replayed


class _Answer(NamedTuple):
    outputs: list[Array]
    key: list[str] | None  # of a task's result
    seconds: float


def opinion(new: Served, serving: Served, most_seconds: float, *, is_start: bool) -> Verdict:
    """At a start the interface may differ, since nothing shows which one the callers use."""
    real = [] if is_start else serving.traffic.recent()
    requests = real or _manifest_samples(serving)
    to_fit: Sequence[Kept | None] = real
    misfits = (misfit for each in to_fit or [None] for misfit in _misfits(new, serving, each))
    if misfit := next(misfits, None):
        return Verdict() if is_start else _held(new, serving, "interface", misfit, requests=len(real))
    verdict = _replay(new, serving, requests, most_seconds, are_real=bool(real))
    if verdict.cause or real:
        return verdict
    ours, theirs = new.model.findings, serving.model.findings
    if ours.has_nan_weights and not theirs.has_nan_weights:
        return _held(new, serving, "non-finite", "its weights hold NaN, which reaches its answers")
    if ours.probe_failure and theirs.probe and not (requests or _manifest_samples(new)):
        reason = f"it fails on a made-up input that version {serving.model.version} answers: {ours.probe_failure}"
        return Verdict(cause="waiting", reason=f"waiting to be tried on the next real request, since {reason}")
    return Verdict()


def _replay(new: Served, serving: Served, requests: Sequence[Kept], most_seconds: float, *, are_real: bool) -> Verdict:
    counts, seconds, give_up = Counter[str](), [], monotonic() + REPLAY_SECONDS
    timer = threading.Timer(most_seconds, setattr, (switch := stop_switch(), "terminate", True))
    timer.daemon = True
    timer.start()
    for request in requests:
        if (before := _answer(serving, request, switch)) is None:
            continue  # such as one that an even earlier version was asked
        counts["asked"] += 1
        if (after := _answer(new, request, switch)) is None:
            counts["failures"] += 1
        else:
            counts["non-finite"] += has_non_finite(after.outputs) and not has_non_finite(before.outputs)
            counts["changed"] += not _agree(new, serving, request, before, after)
            seconds.append((before.seconds, after.seconds))
        if monotonic() > give_up:
            break
    timer.cancel()
    figures: dict[str, Any] = {"requests": counts["asked"] * are_real}
    if seconds and are_real:
        speed = np.median([before / max(after, 1e-7) for before, after in seconds])
        figures |= {"changed": round(counts["changed"] / len(seconds), 4), "speed": round(float(speed), 3)}
    what = f"of {counts['asked']} {'recent requests' if are_real else 'samples in the manifest'}"
    if counts["failures"]:
        how = f"ask for version {new.model.version} by its number to see the error"
        return _held(new, serving, "failures", f"it fails on {counts['failures']} {what} ({how})", **figures)
    if counts["non-finite"]:
        return _held(
            new, serving, "non-finite", f"it gives NaN or infinity for {counts['non-finite']} {what}", **figures
        )
    return Verdict(**figures)


def _held(new: Served, serving: Served, cause: Cause, fault: str, **figures: Any) -> Verdict:
    version = new.model.version
    advice = f'put right its files, or route to it by hand with {{"traffic": {{"{version}": 100}}}}'
    goes_on = "What was there before" if serving.model.version == version else f"Version {serving.model.version}"
    return Verdict(cause=cause, reason=f"held back, since {fault}. {goes_on} goes on serving; {advice}", **figures)


def _answer(served: Served, request: Kept, switch: Any) -> _Answer | None:
    """None for any failure, as a caller would get an error for any."""
    try:
        return _ask(served, request, switch)
    except Exception:
        return None


def _ask(served: Served, request: Kept, switch: Any) -> _Answer:
    session, started = served.model.session, thread_time()
    if isinstance(request, TensorSample):
        is_split = served.signature.takes_one_row and request.rows > 1
        runs = [
            session.run(request.names, x, switch)
            for x in (in_parts(request.tensors, 1) if is_split else [request.tensors])
        ]
        return _Answer(join_parts(runs) if is_split else runs[0], None, thread_time() - started)
    if (task := served.tasks.get(request.task)) is None:
        raise BadInput("it has another task")
    plan = task.plan_all(task.read_all([copy.copy(request.given)], request.options), request.options)
    runs = [session.run(plan.outputs, batch, switch) for batch in plan.batches]
    outputs = [array for run in runs for array in run]
    if has_non_finite(outputs):
        return _Answer(outputs, None, thread_time() - started)
    if not is_answer(result := plan.finish(runs)[0]):
        raise BadInput(result["error"])
    return _Answer(outputs, task.comparison_key(result), thread_time() - started)


def _agree(new: Served, serving: Served, request: Kept, before: _Answer, after: _Answer) -> bool:
    if isinstance(request, Question):
        return before.key == after.key
    return compare_outputs((serving.model, new.model), request.names, before.outputs, after.outputs, [1]) == [AGREED]


def _manifest_samples(served: Served) -> list[Kept]:
    specs, samples = served.signature.inputs, served.model.manifest.samples if served.model.manifest else ()
    return [
        TensorSample(
            {name: np.array(x.inputs[name], DTYPES[spec.datatype]) for name, spec in specs.items()}, [*x.outputs]
        )
        for x in samples
    ]


def _misfits(new: Served, serving: Served, request: Kept | None) -> Iterator[str]:
    """Why the new version cannot take that request; with none, any request that the serving version takes."""
    if isinstance(request, Question):
        if request.task not in new.tasks:
            yield f"it cannot do the task '{request.task}'"
        elif not (isinstance(row := request.given, dict) or (isinstance(row, UploadedRow) and row.table.header)):
            yield from _moved("column", _columns(serving), _columns(new))
        return
    if request is None:
        yield from (f"it cannot do the task '{task}'" for task in serving.tasks if task not in new.tasks)
        given = {name: (spec.datatype, spec.shape) for name, spec in serving.signature.inputs.items()}
    else:
        given = {name: (DATATYPES[array.dtype], array.shape) for name, array in request.tensors.items()}
    yield from _input_misfits(new.signature, given)
    for name in request.names if request else serving.signature.outputs:
        if name not in new.signature.outputs:
            yield f"it has no output '{name}'; it has {', '.join(new.signature.outputs)}"
        yield from _moved("label", serving.signature.labels.get(name, ()), new.signature.labels.get(name, ()))
    if request is None or len(given) == 1:
        yield from _moved("column", _columns(serving), _columns(new))


def _input_misfits(signature: Signature, given: dict[str, tuple[str, tuple[int, ...] | None]]) -> Iterator[str]:
    for name, (datatype, shape) in given.items():
        if (spec := signature.inputs.get(name) or signature.optional.get(name)) is None:
            yield f"it has no input '{name}'; it takes {', '.join(signature.inputs)}"
        else:
            try:
                spec.check(
                    datatype, (spec.shape or ()) if shape is None else shape, has_any_rows=signature.takes_one_row
                )
            except BadInput as error:
                yield f"in what callers send, {error}"
    yield from (
        f"it needs an input '{name}' that callers do not send" for name in signature.inputs if name not in given
    )


def _columns(served: Served) -> Sequence[str]:
    layouts = [task.layout for task in served.tasks.values() if isinstance(task, RowTask)]
    if layouts:
        return layouts[0].names if layouts[0].is_named else ()
    return served.model.manifest.columns if served.model.manifest else ()


def _moved(kind: str, before: Sequence[str], now: Sequence[str]) -> Iterator[str]:
    places = {name.casefold(): place for place, name in enumerate(now)}
    for place, name in enumerate(before):
        if (new_place := places.get(name.casefold(), place)) != place:
            yield f"its {kind} order differs: '{name}' has moved from place {place + 1} to {new_place + 1}"
