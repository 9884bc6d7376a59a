"""The routes that no peer offers, each beside bare ONNX Runtime on the same inputs, already prepared and batched."""

import json
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

import ranvier
from loadtest import drivers
from loadtest.contenders import RANVIER, Contender
from loadtest.drivers import Measurement, Request
from loadtest.workloads import BARE, BODIES, Entry, Workload
from ranvier.tasks.base import Options
from ranvier_training.datasets import iris, parallel, sst
from ranvier_training.evaluation.asking import SEED, request_for

CONNECTIONS = 64


def task_workloads(server: Contender) -> Iterator[Workload]:
    reviews = [sentence.input for sentence in sst.sentences("dev")]
    french = [pair.french for pair in parallel.tatoeba()["validation"]]
    words = ranvier.load("words-skipgram").task().text_of("words.txt").split()
    cases: list[tuple[str, str, Sequence[Any]]] = [
        ("sentiment-transformer", "1 sentence", reviews),
        ("fr-en-transformer", "1 sentence, beam of 4", french),
        ("words-skipgram", "1 query", words),
        ("digits-gan", "1 digit", [*range(10)] * BODIES),
        ("iris-perceptron", "1 row", [np.array(flower.input) for flower in iris.read(0)[0]] * 3),
    ]
    for model, work, inputs in cases:
        entries = _entries(server, model, inputs[:: len(inputs) // BODIES][:BODIES])
        yield Workload(f"`{model}`, {work}, {CONNECTIONS} connections", None, entries, BARE)


def _entries(server: Contender, model: str, inputs: Sequence[Any]) -> list[Entry]:
    predictor = ranvier.load(model)
    task = predictor.task()
    requests = [Request(*request_for(model, task.name, [given])) for given in inputs]

    def check() -> None:
        for request, given in list(zip(requests, inputs, strict=True))[:3]:
            if json.loads(drivers.post(server.url, request)[0])["results"] != predictor.predict([given], seed=SEED):
                raise RuntimeError(f"{model} gives a wrong answer on {request.path}")

    def bare(seconds: int) -> Measurement:
        groups = (inputs[start : start + CONNECTIONS] for start in range(0, BODIES, CONNECTIONS))
        works = cycle([task.prepare(group, Options()) for group in groups])
        with drivers.pinned_to(drivers.SERVER_CORE):
            answered, started = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - started) < seconds:
                work = next(works)
                for batch in work.batches:
                    task.model.session.run(work.outputs, batch)
                answered += CONNECTIONS
        return Measurement(answered / elapsed)

    return [Entry(RANVIER, partial(drivers.wrk, server.url, requests, CONNECTIONS), server, check), Entry(BARE, bare)]
