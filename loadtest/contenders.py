"""The servers in the benchmark. All share one core, and only one has work at a time."""

import base64
import contextlib
import json
import math
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from loadtest.drivers import SERVER_CORE, on_core
from loadtest.environments import programs_at, programs_of
from loadtest.processes import Process, as_environment, free_port, ranvier_command
from loadtest.subjects import CHURN, COLUMNS, FLOAT_MLP, INT8_MLP, Subject, generated_models, model_file
from ranvier.settings import bundled_models

RANVIER, UNDER_BENTOML, TRITON = "Ranvier", "Ranvier under `bentoml serve`", "Triton (Python backend)"
MOSEC, ALL_ON, BASELINE = "mosec", "Ranvier with access log, keys and a canary", "the baseline commit"
LIBRARIES = ("spacy", "rapidocr")
TEXT_MODELS = ("pos-", "ner-", "sentiment-", "fr-en-")
KEY = "benchmark-key"
PEERS = Path(__file__).with_name("peers")


type Paths = dict[tuple[str, str], Sequence[str]]  # by model and form; where there are several, the fastest counts


@dataclass
class Contender:
    name: str
    url: str
    paths: Paths
    grpc: str = ""
    process: Process | None = None
    start_again: Callable[[], Process] | None = None

    def revive(self, failure: Exception) -> None:
        """A peer that falls over is not marked down for it: it is restarted, and the trial repeated."""
        if not (self.process and self.start_again):
            raise failure
        print(f"  {self.name} is restarted after: {self.process.log[-400:]}")
        self.process.stop()
        self.process = self.start_again()

    def stop(self) -> None:
        if self.process:
            self.process.stop()

    def wait_until_idle(self) -> None:
        """Requests that one trial left behind must not count against the next."""
        family = [psutil.Process(self.process.process.pid), *self.process.children()] if self.process else []
        busy = math.inf
        while busy > 0.025:
            before = _cpu_seconds(family)
            time.sleep(0.06)
            busy = _cpu_seconds(family) - before


def _cpu_seconds(family: list[Any]) -> float:
    return float(sum(sum(member.cpu_times()[:2]) for member in family if member.is_running()))


def protocol_paths(subject: Subject, *names: str, forms: Sequence[str] = ("json", "binary", "grpc")) -> Paths:
    """`names` are what the server calls the subject, if not by its own. A gRPC request has a name for a path."""
    names = names or (subject.name,)
    return {(subject.name, f): [n if f == "grpc" else f"/v2/models/{n}/infer" for n in names] for f in forms}


def start_ranvier(launcher: str, device: str = "cpu", commit: str | None = None, **settings: object) -> Contender:
    port, grpc_port = free_port(), free_port()
    environment = as_environment({"grpc_port": grpc_port, "device": device, "drain_seconds": 0} | settings)
    command = ranvier_command(launcher, port)
    if commit:
        command[0] = programs_at(commit, device) / "ranvier"
    process = Process(on_core(SERVER_CORE, *command), port, environment).wait_until_ready()
    if launcher == "bentoml":
        return Contender(UNDER_BENTOML, process.url, protocol_paths(INT8_MLP, forms=["json"]), process=process)
    paths = protocol_paths(INT8_MLP) | protocol_paths(FLOAT_MLP) | protocol_paths(COLUMNS)
    paths |= {("digits-cnn", form): ["/v1/digits/classify"] for form in ("pixels", "picture")}
    paths |= {} if commit else {(CHURN, "record"): [f"/v1/rows/classify?model={CHURN}"]}
    return Contender(BASELINE if commit else RANVIER, process.url, paths, f"127.0.0.1:{grpc_port}", process)


def start_with_subjects(device: str, commit: str | None = None) -> Contender:
    """An earlier commit keeps its own text models, since it cannot read today's."""
    folders = {folder.name: folder for folder in bundled_models().iterdir()}
    if commit:
        own = programs_at(commit, device).parent.glob("lib/*/site-packages/ranvier/exported_models/*")
        folders |= {folder.name: folder for folder in own if folder.name.startswith(TEXT_MODELS)}
    return start_ranvier("ranvier", device, commit, models=",".join(map(str, [*folders.values(), generated_models()])))


def start_with_all_on(device: str, folder: Path) -> Contender:
    """A tenth of the traffic goes to a canary, and is repeated on the main version to compare the two."""
    for subject in (INT8_MLP, FLOAT_MLP):
        for version in "12":
            shutil.copytree(model_file(subject.name).parent, folder / subject.name / version)
        (folder / subject.name / "routing.json").write_text('{"format": 1, "traffic": {"1": 90, "2": 10}}')
    return replace(start_ranvier("ranvier", device, models=folder, access_log=True, api_keys=KEY), name=ALL_ON)


def start_peer(peer: str, device: str) -> Contender:
    programs, port, grpc_port = programs_of(peer, device), free_port(), free_port()
    command: list[object] = [programs / "python", f"{peer}_peer.py"]
    variants, ready = ("plain", "batched"), "/readyz"
    own_forms = [(s.name, form) for s in (INT8_MLP, FLOAT_MLP) for form in ("json", "raw")] + [(COLUMNS.name, "json")]
    paths: Paths
    match peer:
        case "bentoml":
            command = [programs / "bentoml", "serve", "bentoml_peer:Plain", "--host", "127.0.0.1", "--port", port]
            name, paths = "BentoML", {(INT8_MLP.name, "nested"): ["/plain", "/batched"]}
        case "fastapi":
            name, paths = "FastAPI", {(model, form): [f"/{model}/{form}"] for model, form in own_forms}
            paths |= {("digits-cnn", form): [f"/{form}"] for form in ("pixels", "picture")}
            paths[CHURN, "record"] = ["/records"]
        case "mosec":
            command += ["--address", "127.0.0.1", "--port", port, "--log-level", "error", "--timeout", 30_000]
            name, ready = MOSEC, "/"
            paths = {(model, form): [f"/{model}/{form}/{n}" for n in (1, 16, 32, 64)] for model, form in own_forms}
            paths[CHURN, "record"] = [f"/records/{n}" for n in (1, 16, 32, 64)]
        case "mlserver":
            name, ready = "MLServer", "/v2/models/batched/ready"
            paths = protocol_paths(INT8_MLP, *variants, forms=["json", "grpc"])
            paths[CHURN, "columns"] = [f"/v2/models/{CHURN}-{variant}/infer" for variant in variants]
        case _:
            name, ready, paths = TRITON, "/v2/models/batched/ready", protocol_paths(INT8_MLP, *variants)
    environment = {
        "PORT": port,
        "GRPC_PORT": grpc_port,
        "SPARE_PORT": free_port(),
        "DEVICE": device,
        "MODELS": json.dumps(
            {m: str(model_file(m)) for m in (INT8_MLP.name, FLOAT_MLP.name, COLUMNS.name, CHURN, "digits-cnn")}
        ),
        "LD_LIBRARY_PATH": (programs / "python").resolve().parents[1] / "lib",  # Triton's backend loads libpython
    }

    def start() -> Process:
        return Process(on_core(SERVER_CORE, *command), port, environment, PEERS).wait_until_ready(ready)

    return Contender(name, f"http://127.0.0.1:{port}", paths, f"127.0.0.1:{grpc_port}", start(), start)


class Library:
    """A peer that is no server. It runs in a process of its own, and times its own work."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def ask(self, inputs: Sequence[Any], **options: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        listed = [base64.b64encode(each).decode() if isinstance(each, bytes) else each for each in inputs]
        print(json.dumps({"inputs": listed} | options), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextlib.contextmanager
def start_library(name: str) -> Iterator[Library]:
    command = on_core(SERVER_CORE, programs_of(name) / "python", PEERS / f"{name}_peer.py")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Library(process)
