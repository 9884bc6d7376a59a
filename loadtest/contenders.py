"""The servers in the benchmark. All share one core, and only one has work at a time."""

import contextlib
import json
import math
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from loadtest.drivers import SERVER_CORE, on_core
from loadtest.environments import programs_of
from loadtest.processes import Process, as_environment, free_port, ranvier_command
from ranvier.settings import bundled_models

RANVIER, UNDER_BENTOML, TRITON = "Ranvier", "Ranvier under `bentoml serve`", "Triton (Python backend)"
PEERS = Path(__file__).with_name("peers")


@dataclass
class Contender:
    name: str
    url: str
    paths: dict[str, Sequence[str]]  # by the form of the request; where there are several, the fastest counts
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


def model_file(name: str) -> Path:
    return next(bundled_models().glob(f"{name}/*/model.onnx"))


def protocol_paths(*models: str, forms: Sequence[str] = ("json", "binary")) -> dict[str, Sequence[str]]:
    return {form: [f"/v2/models/{model}/infer" for model in models] for form in forms}


def start_ranvier(launcher: str, device: str = "cpu", **settings: object) -> Contender:
    port, grpc_port = free_port(), free_port()
    environment = as_environment({"grpc_port": grpc_port, "device": device, "drain_seconds": 0} | settings)
    process = Process(on_core(SERVER_CORE, *ranvier_command(launcher, port)), port, environment).wait_until_ready()
    paths = protocol_paths("digits-mlp")
    if launcher == "bentoml":
        return Contender(UNDER_BENTOML, process.url, paths, process=process)
    paths |= {"grpc": ["digits-mlp"], "pixels": ["/v1/digits/classify"], "picture": ["/v1/digits/classify"]}
    return Contender(RANVIER, process.url, paths, f"127.0.0.1:{grpc_port}", process)


def start_peer(peer: str, device: str) -> Contender:
    programs, port, grpc_port = programs_of(peer, device), free_port(), free_port()
    command: list[object] = [programs / "python", f"{peer}_peer.py"]
    variants, ready = ("plain", "batched"), "/readyz"
    paths: dict[str, Sequence[str]]
    match peer:
        case "bentoml":
            command = [programs / "bentoml", "serve", "bentoml_peer:Plain", "--host", "127.0.0.1", "--port", port]
            name, paths = "BentoML", {"nested": ["/plain", "/batched"]}
        case "fastapi":
            name, paths = "FastAPI", {form: [f"/{form}"] for form in ("json", "raw", "pixels", "picture")}
        case "mosec":
            command += ["--address", "127.0.0.1", "--port", port, "--log-level", "error", "--timeout", 30_000]
            endings = ("", "-batched", "-batched-more")
            name, ready, paths = "mosec", "/", {form: [f"/{form}{end}" for end in endings] for form in ("json", "raw")}
        case "mlserver":
            name, ready = "MLServer", "/v2/models/batched/ready"
            paths = protocol_paths(*variants, forms=["json"]) | {"grpc": variants}
        case _:
            name, ready, paths = TRITON, "/v2/models/batched/ready", protocol_paths(*variants) | {"grpc": variants}
    environment = {
        "PORT": port,
        "GRPC_PORT": grpc_port,
        "SPARE_PORT": free_port(),
        "DEVICE": device,
        "MODEL_MLP": model_file("digits-mlp"),
        "MODEL_CNN": model_file("digits-cnn"),
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),  # Triton's backend loads libpython
    }

    def start() -> Process:
        return Process(on_core(SERVER_CORE, *command), port, environment, PEERS).wait_until_ready(ready)

    return Contender(name, f"http://127.0.0.1:{port}", paths, f"127.0.0.1:{grpc_port}", start(), start)


class Spacy:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def ask(self, tags: str, inputs: Sequence[Any], batch_size: int = 256, *, is_for_accuracy: bool = False) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        question = {"tags": tags, "inputs": inputs, "batch_size": batch_size, "is_for_accuracy": is_for_accuracy}
        print(json.dumps(question), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextlib.contextmanager
def start_spacy() -> Iterator[Spacy]:
    command = on_core(SERVER_CORE, programs_of("spacy") / "python", PEERS / "spacy_peer.py")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Spacy(process)
