"""The benchmark's rows on a Hugging Face encoder. Its servers start only when a row needs them."""

import json
import random
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import batched, cycle, islice
from pathlib import Path
from statistics import median, median_low
from time import perf_counter
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from loadtest import drivers
from loadtest.contenders import PEERS, RANVIER, Contender, start_ranvier
from loadtest.drivers import SERVER_CORE, Measurement, Request, on_core, pinned_to
from loadtest.environments import FOLDER, programs_of
from loadtest.processes import Process, free_port
from loadtest.subjects import session_of
from loadtest.workloads import CONNECTIONS, Entry, Ratio, Workload, as_json
from ranvier.runtime.padding import IDS, MASK, TYPES, padded
from ranvier.runtime.signature import Tensors
from ranvier_training.commands import pull
from ranvier_training.datasets import treebank

HUB_ID, MODEL = "sentence-transformers/all-MiniLM-L6-v2", "all-MiniLM-L6-v2"
ENCODER_PEERS = {"sentences": "BentoML with sentence-transformers", "infinity": "infinity-emb"}
BARE, SORTED = "the model alone", "a bare loop over sorted batches"
SENTENCES = 256
LONGER = 4  # times the usual trial, since a peer answers only a few large batches a second

type Way = tuple[Contender, Callable[[str], Request]]


def encoder_workloads(peers: Sequence[str], device: str, stack: ExitStack) -> Iterator[Workload]:
    @cache
    def ways() -> list[Way]:
        ours = start_ranvier("ranvier", device, models=_folder().parent)
        stack.callback(ours.stop)
        found: list[Way] = [(ours, lambda text: Request("/v1/text/embed", as_json({"texts": [text]})))]
        return found + [way for peer in peers if peer in ENCODER_PEERS for way in _start(peer, device, stack)]

    def crowd() -> list[Entry]:
        loops = [Entry(SORTED, partial(_sorted_loop, device, rows)) for rows in (2, 4, 8, 16)]
        return [*(_entry(*way, CONNECTIONS, device) for way in ways()), *loops]

    def alone() -> list[Entry]:
        return [_entry(*ways()[0], 1, device), Entry(BARE, partial(_one_by_one, device))]

    ratios = [Ratio(SORTED, 0.9), Ratio(ENCODER_PEERS["sentences"], 2), Ratio(ENCODER_PEERS["infinity"], 1)]
    yield Workload(f"`{MODEL}`, 1 sentence", crowd, ratios)
    yield Workload(f"`{MODEL}`, 1 sentence, 1 connection", alone, [Ratio(BARE)], "µs")


@cache
def _folder() -> Path:
    if not (folder := FOLDER / "encoders" / MODEL / "1").exists():
        pull(HUB_ID, output=FOLDER / "encoders")
    return folder


@cache
def _sentences() -> list[str]:
    texts = [sentence.text or "" for sentence in treebank.parts_of_speech("test")]
    return random.Random(0).sample(texts, SENTENCES)


@cache
def _tokenised() -> list[Tensors]:
    tokenizer = Tokenizer.from_file(str(_folder() / "tokenizer.json"))
    tokenizer.no_padding()
    ids = [np.array([encoding.ids]) for encoding in tokenizer.encode_batch(_sentences())]
    return [{IDS: each, MASK: np.ones_like(each), TYPES: np.zeros_like(each)} for each in ids]


def _of_median_length() -> list[int]:
    """So that a short trial's median does not depend on how far it gets."""
    lengths = [tensors[IDS].size for tensors in _tokenised()]
    return [number for number, length in enumerate(lengths) if length == median_low(lengths)]


def _start(peer: str, device: str, stack: ExitStack) -> list[Way]:
    programs, port = programs_of(peer, device), free_port()
    address: list[object] = ["--host", "127.0.0.1", "--port", port]
    environment = {"HUB_ID": HUB_ID, "DEVICE": device, "OMP_NUM_THREADS": 1, "DO_NOT_TRACK": 1}
    requests: list[Callable[[str], Request]]
    if peer == "sentences":
        command, ready = [programs / "bentoml", "serve", "sentences_peer:Sentences", *address], "/readyz"
        requests = [partial(lambda path, text: Request(path, as_json({"texts": [text]})), f"/by_{n}") for n in (8, 32)]
    else:
        copy = shutil.copytree(_folder(), programs.parent / MODEL, dirs_exist_ok=True)  # it writes an optimised graph
        command, ready, requests = [programs / "infinity_emb", "v2", *address, "--log-level", "error"], "/health", []
        for engine, source in (("optimum", copy), ("torch", HUB_ID)):
            for rows in (8, 32):
                command += ["--model-id", source, "--engine", engine, "--batch-size", rows, "--device", device]
                command += ["--pooling-method", "mean", "--served-model-name", name := f"{engine}-{rows}"]
                requests.append(partial(lambda n, x: Request("/embeddings", as_json({"model": n, "input": [x]})), name))
    process = stack.enter_context(Process(on_core(SERVER_CORE, *command), port, environment, PEERS))
    server = Contender(ENCODER_PEERS[peer], process.wait_until_ready(ready, 300).url, {}, process=process)
    return [(server, request) for request in requests]


def _entry(server: Contender, request_for: Callable[[str], Request], connections: int, device: str) -> Entry:
    chosen = range(SENTENCES) if connections > 1 else _of_median_length()
    requests = [request_for(_sentences()[number]).proxied(number) for number in chosen]

    def check() -> None:
        for request, number in zip(requests[:4], chosen, strict=False):
            reply: Any = json.loads(drivers.post(server.url, request)[0])
            (given,) = reply if isinstance(reply, list) else reply.get("data") or reply["results"]
            vector = given["vector" if server.name == RANVIER else "embedding"] if isinstance(given, dict) else given
            mean = _session(device).run(None, _tokenised()[number])[0][0].mean(axis=0)
            if not np.allclose(vector, mean / np.linalg.norm(mean), atol=1e-2):  # a peer may compute in bfloat16
                raise RuntimeError(f"{server.name} gives a wrong answer on {request.path}")

    def trial(seconds: int) -> Measurement:
        return drivers.wrk(server.url, requests, connections, seconds * (LONGER if connections > 1 else 1))

    return Entry(server.name, trial, server, check)


def _session(device: str) -> Any:
    return session_of(_folder() / "model.onnx", device)


def _run_seconds(device: str, batches: Sequence[Tensors]) -> list[float]:
    session, times = _session(device), []
    with pinned_to(SERVER_CORE):
        for batch in batches:
            started = perf_counter()
            session.run(None, batch)
            times.append(perf_counter() - started)
    return times


def _sorted_loop(device: str, rows: int, seconds: int) -> Measurement:
    """Each group of as many sentences as there are callers is sorted. Tokenising and pooling are not counted."""
    groups = (sorted(group, key=lambda x: x[IDS].size) for group in batched(_tokenised(), CONNECTIONS, strict=True))
    batches = [padded(part) for group in groups for part in batched(group, rows, strict=True)]
    return Measurement(seconds * LONGER * SENTENCES / sum(_run_seconds(device, batches * seconds * LONGER)))


def _one_by_one(device: str, seconds: int) -> Measurement:
    rows = islice(cycle(_tokenised()[number] for number in _of_median_length()), seconds * SENTENCES)
    return Measurement(0, median(_run_seconds(device, list(rows))))
