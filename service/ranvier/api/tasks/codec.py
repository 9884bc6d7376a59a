"""The task codec: requests with the same options are planned as one, and the results shared out again."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from ranvier.api.http.call import HttpCall
from ranvier.api.tasks.request import TaskRequest
from ranvier.encoding.json_documents import encode, encode_in_slices
from ranvier.engine.call import Call
from ranvier.engine.comparison import AGREED, DISAGREED
from ranvier.engine.offload import QUICK_SECONDS
from ranvier.engine.samples import Sample, TaskSample
from ranvier.engine.served import Served
from ranvier.engine.work import Codec, Outputs, Reject, Work
from ranvier.errors import BadInput, RanvierError
from ranvier.runtime.cost_model import INLINE_SECONDS
from ranvier.tasks.base import RESULT_BYTES_A_SECOND, Result, Task, is_answer
from ranvier.tasks.schemas import Options

type Entry = tuple[Any, list[Any]]  # a call, and its items

INPUT_BYTES_A_SECOND = 5e7  # of `reading_seconds`: roughly the size of inputs that came with no body


class TaskCodec(Codec):
    """A call's `request` is its TaskRequest."""

    task: str

    def __init__(self, task: str) -> None:
        self.task = task

    def reading_seconds(self, served: Served, call: HttpCall) -> float:
        seconds: float = call.request.reading_seconds
        return seconds

    def read(self, served: Served, calls: list[HttpCall], reject: Reject) -> list[Work]:
        task = served.tasks[self.task]
        by_options: dict[Options, list[Entry]] = {}
        for call in calls:
            request: TaskRequest = call.request
            try:
                items = task.read_all(request.inputs, request.options)
                if request.whole_reply:
                    _check_all_usable(items, request.whole_reply.input_name)
            except Exception as error:
                reject(call, error)
            else:
                by_options.setdefault(request.options, []).append((call, items))
        works: list[Work] = []
        for options, entries in by_options.items():
            for chosen in _in_runs(entries, served.batch_rows if task.can_share_plan(options) else 0):
                works += _planned(served, task, chosen, reject)
        return works


class _TaskWork(Work):
    _results: list[list[Result]]  # of each call, once written

    def __init__(self, served: Served, task: Task[Any], entries: Sequence[Entry]) -> None:
        self._served, self._task, self._entries = served, task, entries
        self.calls, items = zip(*entries)
        self._plan = task.plan_all(list(chain.from_iterable(items)), self.calls[0].request.options)
        self.batches, self.outputs = self._plan.batches, self._plan.outputs
        self.reading_seconds = sum([call.request.reading_seconds for call in self.calls])

    def writing_seconds(self, outputs: Outputs) -> float:
        return self._plan.finish_seconds

    def reply_bytes(self, outputs: Outputs) -> int:
        return int(RESULT_BYTES_A_SECOND * self._plan.finish_seconds)

    def write(self, outputs: Outputs) -> list[bytes]:
        self._results = self._finish(outputs)
        answers = filter(is_answer, chain.from_iterable(self._results))
        self._served.metrics.count_verdicts(chain.from_iterable(map(self._task.verdicts, answers)))
        model, replies = self._served.model, []
        dump = encode if self._plan.finish_seconds < QUICK_SECONDS * len(self.calls) else encode_in_slices
        for call, results in zip(self.calls, self._results):
            if whole := call.request.whole_reply:
                call.content_headers = whole.headers
                replies.append(whole.write(model.name, results))
            else:
                replies.append(dump({"model": model.name, "version": model.version, "results": results}))
        return replies

    def sample(self, outputs: Outputs) -> Sample:
        size = 2 * sum([call.bytes_held for call in self.calls]) or int(INPUT_BYTES_A_SECOND * self.reading_seconds)
        requests = [call.request for call in self.calls]
        return TaskSample(self._task.name, requests, self._results, size + self.reply_bytes(outputs))

    def halves(self) -> list[Work]:
        return [type(self)(self._served, self._task, half) for half in _halves(self._entries)]

    def repeated_on(self, other: Served, comparisons: Sequence[Call], outputs: Outputs) -> Work:
        if (task := other.tasks.get(self._task.name)) is None:
            raise BadInput("the versions have different tasks")
        for comparison, call, results in zip(comparisons, self.calls, self._results):
            comparison.request = call.request._replace(expected=self._keys(results))
        entries = [(each, task.read_all(each.request.inputs, each.request.options)) for each in comparisons]
        return _RepeatedWork(other, task, entries)

    def _finish(self, outputs: Outputs) -> list[list[Result]]:
        results = iter(self._plan.finish(outputs))
        return [list(islice(results, len(items))) for _, items in self._entries]

    def _keys(self, results: list[Result]) -> list[list[str]]:
        return [self._task.comparison_key(result) for result in filter(is_answer, results)]


class _RepeatedWork(_TaskWork):
    def write(self, outputs: Outputs) -> list[bytes]:
        own = zip(self.calls, self._finish(outputs))
        return [AGREED if self._keys(results) == call.request.expected else DISAGREED for call, results in own]


def _in_runs(entries: list[Entry], most_items: int) -> Iterator[list[Entry]]:
    """As many requests at a time as fill a run, and as are quick to plan."""
    start, count, seconds = 0, 0, 0.0
    for index, (call, items) in enumerate(entries):
        own_seconds = call.request.reading_seconds
        if count and (count + len(items) > most_items or seconds + own_seconds > INLINE_SECONDS):
            yield entries[start:index]
            start, count, seconds = index, 0, 0.0
        count, seconds = count + len(items), seconds + own_seconds
    yield entries[start:]


def _planned(served: Served, task: Task[Any], entries: Sequence[Entry], reject: Reject) -> list[Work]:
    """A plan that fails is made again in halves, until the request at fault stands alone."""
    try:
        return [_TaskWork(served, task, entries)]
    except Exception as error:
        if len(entries) == 1:
            reject(entries[0][0], error)
            return []
    return [work for half in _halves(entries) for work in _planned(served, task, half, reject)]


def _halves(entries: Sequence[Entry]) -> list[Sequence[Entry]]:
    return [entries[: len(entries) // 2], entries[len(entries) // 2 :]]


def _check_all_usable(items: list[Any], input_name: str) -> None:
    for index, item in enumerate(items):
        if isinstance(item, RanvierError):
            raise BadInput(f"{input_name} {index}: {item}")
