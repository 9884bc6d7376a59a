"""The benchmark's rows on the task routes. Ranvier's traffic is proxied; the baseline commit gets its best case."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

import ranvier
from loadtest import drivers
from loadtest.contenders import ALL_ON, BASELINE, MOSEC, RANVIER, Contender, Library
from loadtest.drivers import Measurement, Request
from loadtest.peers import churn
from loadtest.subjects import CHURN
from loadtest.workloads import CONNECTIONS, ON_IDENTICAL, RAPIDOCR, SPACY, Entry, Ratio, Workload, as_json
from ranvier.tasks.base import is_answer
from ranvier_training.datasets import iris, mnist, parallel, scans, sst, treebank
from ranvier_training.evaluation.asking import SEED, request_for
from ranvier_training.evaluation.reading import ON_PAPER, unseen_lines

BODIES, REQUESTS = 256, 4096
SENTENCES_A_TEXT = 10
NO_SLOWER = Ratio(ON_IDENTICAL.format(BASELINE), 1)


def task_workloads(contenders: Sequence[Contender], libraries: dict[str, Library]) -> Iterator[Workload]:
    ours = [contender for contender in contenders if contender.name in (RANVIER, BASELINE)]
    for form, title in (("pixels", "28x28 pixels"), ("picture", "a 100-pixel PNG scan")):
        able = [c for c in contenders if c in ours or (c.name == "FastAPI" and ("digits-cnn", form) in c.paths)]
        entries = partial(_digit_entries, able, form)
        yield Workload(f"`/v1/digits/classify`, {title}", entries, [NO_SLOWER, Ratio("FastAPI")])
    ratios = [Ratio("FastAPI", 3), Ratio(MOSEC, 2), Ratio("MLServer")]
    yield Workload("`/v1/rows/classify`, 1 record, boosted trees", partial(_record_entries, contenders), ratios)
    entries = partial(_reader_entries, next(c for c in ours if c.name == RANVIER), libraries.get("rapidocr"))
    yield Workload("`/v1/digits/read`, a PNG of one line", entries, [Ratio(RAPIDOCR, 10)], "lines/s")
    for model, tags, target in (("pos-transformer", "parts-of-speech", 2), ("ner-transformer", "entities", 2.5)):
        entries = partial(_tagger_entries, ours, libraries.get("spacy"), model, tags)
        yield Workload(f"`{model}`, raw text", entries, [NO_SLOWER, Ratio(SPACY, target)], "words/s")
    cases: list[tuple[str, str, Callable[[], Sequence[Any]]]] = [
        ("sentiment-transformer", "1 sentence", lambda: [sentence.input for sentence in sst.sentences("dev")]),
        ("fr-en-transformer", "1 sentence", lambda: [pair.french for pair in parallel.tatoeba()["validation"]]),
        ("words-skipgram", "1 query", lambda: ranvier.load("words-skipgram").task().text_of("words.txt").split()),
        ("digits-gan", "1 digit", lambda: [*range(10)] * BODIES),
        ("iris-perceptron", "1 row", lambda: [np.array(flower.input) for flower in iris.read(0)[0]] * 3),
    ]
    for model, work, inputs in cases:
        yield Workload(f"`{model}`, {work}", partial(_model_entries, ours, model, inputs), [NO_SLOWER])


def _entry(
    server: Contender,
    requests: list[Request],
    check: Callable[[], None],
    connections: int = CONNECTIONS,
    unit: float = 1,
) -> Entry:
    if server.name != BASELINE:
        requests = [request.proxied(number) for number, request in enumerate(islice(cycle(requests), REQUESTS))]

    def trial(seconds: int) -> Measurement:
        measurement = drivers.wrk(server.url, requests, connections, seconds)
        return measurement._replace(per_second=measurement.per_second * unit)

    return Entry(NO_SLOWER.to if server.name == BASELINE else server.name, trial, server, check)


def _results(server: Contender, request: Request) -> Any:
    return json.loads(drivers.post(server.url, request)[0])["results"]


def _digit_entries(servers: Sequence[Contender], form: str) -> list[Entry]:
    if form == "pixels":
        images, labels = (part[:BODIES] for part in mnist.read("t10k"))
        requests = [Request("", as_json({"images": [image.ravel().tolist()]})) for image in images]
    else:
        chosen = scans.read("test")[::4]
        requests = [Request("", scan.png, (("Content-Type", "image/png"),)) for scan in chosen]
        labels = np.array([scan.digit for scan in chosen], np.uint8)

    def check(server: Contender, own: list[Request]) -> None:
        right = float(np.mean(labels == [_results(server, request)[0]["digit"] for request in own]))
        print(f"  {server.name} reads {right:.1%} of these correctly")
        if right < (0.95 if server.name == RANVIER else 0.3):
            raise RuntimeError(f"{server.name} gives wrong answers on {own[0].path}")

    own = [[request._replace(path=server.paths["digits-cnn", form][0]) for request in requests] for server in servers]
    return [_entry(server, each, partial(check, server, each)) for server, each in zip(servers, own, strict=True)]


def _record_entries(contenders: Sequence[Contender]) -> list[Entry]:
    """MLServer runs scikit-learn itself, and takes a tensor for each column."""
    customers = churn.customers(BODIES, seed=1)
    records, expected = (
        json.loads(customers.to_json(orient="records", double_precision=2)),
        churn.trained().predict_proba(customers),
    )

    def as_columns(record: dict[str, Any]) -> dict[str, Any]:
        text, number = {"datatype": "BYTES", "parameters": {"content_type": "str"}}, {"datatype": "FP32"}
        inputs = [
            {"name": k, "shape": [1], "data": [v]} | (text if isinstance(v, str) else number) for k, v in record.items()
        ]
        return {"inputs": inputs, "parameters": {"content_type": "pd"}, "outputs": [{"name": "predict_proba"}]}

    def check(server: Contender, requests: list[Request]) -> None:
        for request, shares in zip(requests[:8], expected, strict=False):
            reply = json.loads(drivers.post(server.url, request)[0])
            given = (
                [*reply["results"][0]["probabilities"].values()] if "results" in reply else reply["outputs"][0]["data"]
            )
            if not np.allclose(given, shares, atol=0.02):  # MLServer has its own version of scikit-learn
                raise RuntimeError(f"{server.name} gives a wrong answer on {request.path}")

    bodies = {"record": [{"rows": [record]} for record in records], "columns": list(map(as_columns, records))}
    ways = [
        (server, [Request(path, as_json(body)) for body in own])
        for server in contenders
        if server.name != ALL_ON
        for form, own in bodies.items()
        for path in server.paths.get((CHURN, form), ())
    ]
    return [_entry(server, requests, partial(check, server, requests)) for server, requests in ways]


def _reader_entries(server: Contender, rapidocr: Library | None) -> list[Entry]:
    lines = dict(unseen_lines("validation"))[ON_PAPER][::4]
    requests = [Request("/v1/digits/read", line.input, (("Content-Type", "image/png"),)) for line in lines]

    def check() -> None:
        texts = [_results(server, request)[0]["text"] for request in requests]
        if np.mean([text == line.label for text, line in zip(texts, lines, strict=True)]) < 0.7:
            raise RuntimeError("digits-reader gives wrong answers")

    def in_rapidocr(batch_size: int, seconds: int) -> Measurement:
        assert rapidocr
        return Measurement(len(lines) / rapidocr.ask([line.input for line in lines], batch_size=batch_size)["seconds"])

    return [_entry(server, requests, check), *(Entry(RAPIDOCR, partial(in_rapidocr, n)) for n in (1, 6) if rapidocr)]


def _tagger_entries(servers: Sequence[Contender], spacy: Library | None, model: str, tags: str) -> list[Entry]:
    """All are credited with the treebank's count of words, however they split the text."""
    sentences = treebank.parts_of_speech("test")
    starts = range(0, len(sentences), SENTENCES_A_TEXT)
    texts = [" ".join(s.text or "" for s in sentences[start : start + SENTENCES_A_TEXT]) for start in starts]
    words = sum(len(sentence.words) for sentence in sentences)
    requests = [Request("/v1/text/tag", as_json({"texts": [text], "model": model})) for text in texts]

    def check(server: Contender) -> None:
        found = sum(len(_results(server, request)[0]["tokens"]) for request in requests)
        if not 0.98 < found / words < 1.02:
            raise RuntimeError(f"{model} tagged {found} words of {words}")

    def in_spacy(batch_size: int, seconds: int) -> Measurement:
        assert spacy
        return Measurement(words / spacy.ask(texts, tags=tags, batch_size=batch_size, is_for_accuracy=False)["seconds"])

    entries = [_entry(server, requests, partial(check, server), 16, words / len(texts)) for server in servers]
    return entries + [Entry(SPACY, partial(in_spacy, size)) for size in (4, 16, 256) if spacy]


def _model_entries(servers: Sequence[Contender], model: str, find_inputs: Callable[[], Sequence[Any]]) -> list[Entry]:
    predictor, everything = ranvier.load(model), find_inputs()
    inputs = everything[:: len(everything) // BODIES][:BODIES]
    requests = [Request(*request_for(model, predictor.task().name, [given])) for given in inputs]

    def check(server: Contender) -> None:
        for request, given in list(zip(requests, inputs, strict=True))[:3]:
            (result,), (expected,) = _results(server, request), predictor.predict([given], seed=SEED)
            # An earlier release has models and fields of its own.
            if not (result and is_answer(result) if server.name == BASELINE else result == expected):
                raise RuntimeError(f"{model} gives a wrong answer on {request.path}")

    return [_entry(server, requests, partial(check, server)) for server in servers]
