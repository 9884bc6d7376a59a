"""Ranvier as a BentoML user meets it: as a dependency, as an object, as a Bento and under `bentoml serve`."""

import asyncio
import os
import pickle
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import bentoml
import httpx
import numpy as np
import onnx
import psutil
import pytest
from bentoml.exceptions import BentoMLException

import ranvier
from loadtest.processes import ROOT, TOOLS, Process, free_port
from ranvier.bento import Ranvier
from ranvier.errors import BadInput
from ranvier.runtime.session import Session
from ranvier.settings import bundled_models
from ranvier.tasks import TASKS
from support import graphs
from support.commands import run
from support.outside import IS_ALL_REQUIRED
from support.pictures import digit, encoded, saved
from support.servers import Server, assert_refused, tensor, until

MORE_METHODS = """

@bentoml.service
class Shop:
    reviews = bentoml.depends(Reviews)
    models = bentoml.depends(Ranvier)
    remote = bentoml.depends(Ranvier, url=os.environ["REMOTE"])

    @bentoml.api
    async def judge(self, review: str) -> dict:
        return await self.reviews.judge(review)

    @bentoml.api
    def blocking(self, image: str) -> int:
        return self.models.to_sync.classify([image])["results"][0]["digit"]

    @bentoml.api
    async def far(self) -> list:
        tagged = await self.remote.tag(["Dogs bark"])
        outputs = await self.remote.infer("digits-mlp", {"pixels": np.zeros((2, 784), np.float32)})
        return [tagged["results"][0]["tokens"][0]["tag"], outputs["probabilities"].shape]
"""


@pytest.fixture(scope="module")
def service(zoo_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RANVIER_MODELS", f"{bundled_models()},{zoo_folder / 'double'}")
        service = Ranvier()
    yield service
    asyncio.run(service.close())


def serve(target, folder, programs=TOOLS, **environment):
    port = free_port()
    command = [programs / "bentoml", "serve", target, "--host", "127.0.0.1", "--port", port]
    return Process(command, port, environment | {"RANVIER_DRAIN_SECONDS": 0}, folder).wait_until_ready()


def test_a_user_s_service_depends_on_ours(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/bentoml.md").read_text(), re.DOTALL)[1]
    (tmp_path / "service.py").write_text(f"import os\nimport numpy as np\n{example}{MORE_METHODS}")
    with Server() as remote, serve("service:Shop", tmp_path, REMOTE=remote.url) as shop:

        def ask(method, **body):
            return httpx.post(f"{shop.url}/{method}", json=body, timeout=60)

        assert ask("judge", review=" J&#39;adore Paris. ").json() == {"mood": "positive", "about": ["Paris"]}
        assert ask("blocking", image=encoded(digit(7))).json() == 7
        assert ask("far").json() == ["NOUN", [2, 10]]
        refused = ask("blocking", image=str(ROOT / "docs/seven.png"))
        assert (refused.status_code, "image" in refused.text) == (400, True)


@pytest.mark.parametrize(
    "task",
    [t for t in TASKS if t.default_model and (bundled_models() / t.default_model).exists()],
    ids=lambda t: t.name,
)
def test_each_task_has_a_method_that_answers_as_its_route_does(service, bundled, task):
    example = {"seed": 1} if task.name == "generate-digits" else {}
    example |= task.example_request
    expected = bundled.post(task.path, json=example).json()
    assert asyncio.run(getattr(service, task.method())(**example)) == expected
    with bentoml.SyncHTTPClient(bundled.url) as client:
        assert getattr(client, task.method())(**example) == expected


def test_a_method_takes_python_s_own_kinds_of_image(service):
    images = [digit(7), saved(digit(7)), encoded(digit(7)), np.asarray(digit(7)), ROOT / "docs/seven.png"]
    assert [result["digit"] for result in service.to_sync.classify(images)["results"]] == [7] * 5


def test_concurrent_calls_share_runs_and_get_their_own_answers(service, monkeypatch):
    rows, run_model = [], Session.run

    def counted(session, outputs, inputs, *more):
        rows.append(len(inputs["x"]))
        return run_model(session, outputs, inputs, *more)

    async def together():
        calls = [service.infer("double", {"x": [[n, 0, 1]] if n else [["bad"] * 3]}) for n in range(201)]
        return await asyncio.gather(*calls, return_exceptions=True)

    monkeypatch.setattr(Session, "run", counted)
    refusal, *answers = asyncio.run(together())
    assert [answer["y"].tolist() for answer in answers] == [[[2 * n, 0, 2]] for n in range(1, 201)]
    assert (refusal.error_code, sum(rows)) == (400, 200)
    assert 4 <= len(rows) <= 50


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"z": [[1, 2, 3]]}, "no input 'z'"),
        ({}, "'x' is missing"),
        ({"x": [[1, 2]]}, r"shape \[1, 2\]"),
        ({"x": [[1, 2, 3], [4]]}, "differ in length"),
        ({"x": [["1", "2", "3"]]}, "expected (numbers|a number)"),
        ({"x": [[1e300, 0, 0]]}, "out of range"),
    ],
)
def test_infer_names_the_fault_in_every_interface(service, zoo, zoo_folder, inputs, words):
    with pytest.raises(BadInput, match=words):
        ranvier.load(zoo_folder / "double").infer(inputs)
    with pytest.raises(BentoMLException, match=words):
        service.to_sync.infer("double", inputs)
    reply = zoo.post("/infer", json={"model": "double", "inputs": inputs})
    assert (reply.status_code, bool(re.search(words, reply.json()["error"]))) == (400, True)


def test_a_loaded_file_runs_from_many_threads(tmp_path):
    onnx.save(graphs.scale(3), tmp_path / "triple.onnx")
    model = ranvier.load(tmp_path / "triple.onnx")
    with ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(lambda n: model.infer({"x": np.full((2, 3), n)})["y"], range(500)))
    assert np.array_equal(answers, 3 * np.arange(500)[:, None, None] * np.ones((2, 3)))


def test_no_method_reads_a_pickle(zoo):
    body = pickle.dumps({"model": "double", "inputs": {"x": [[1, 2, 3]]}})
    assert_refused(zoo.post("/infer", content=body, headers={"Content-Type": "application/vnd.bentoml+pickle"}), 400)


def test_a_bento_of_one_s_own_models_serves_from_its_requirements_alone(need, tmp_path):
    need(IS_ALL_REQUIRED, "REQUIRE_EVERYTHING, as it downloads packages")
    home = {"BENTOML_HOME": str(tmp_path / "home"), "BENTOML_DO_NOT_TRACK": "true"}
    onnx.save(graphs.scale(3), tmp_path / "triple.onnx", save_as_external_data=True, location="w", size_threshold=0)
    paths = tmp_path / "triple.onnx", bundled_models() / "pos-rnn"
    tag = run(TOOLS / "ranvier", "bento", *paths, "--name", "mine", env=os.environ | home).strip()
    run(TOOLS / "bentoml", "build", cwd=ROOT, env=os.environ | home)
    own, bundled = (
        next(tmp_path.glob(f"home/bentos/{name}/*/env/python/requirements.txt")) for name in ("mine", "ranvier")
    )
    assert own.read_text() == bundled.read_text()
    run(TOOLS / "uv", "venv", "--python", TOOLS / "python", tmp_path / "env")
    run(TOOLS / "uv", "pip", "install", "--python", tmp_path / "env", "--requirement", own)
    (tmp_path / "w").unlink()

    with serve(tag, tmp_path, tmp_path / "env/bin", **home) as server:
        index = httpx.post(f"{server.url}/v2/repository/index").json()
        assert [model["name"] for model in index] == ["pos-rnn", "triple"]
        reply = httpx.post(f"{server.url}/v2/models/triple/infer", json={"inputs": [tensor([1, 2, 3])]})
        assert reply.json()["outputs"][0]["data"] == [3, 6, 9]
    with serve("ranvier:latest", tmp_path, tmp_path / "env/bin", **home) as server:
        assert (
            httpx.post(f"{server.url}/v1/digits/classify", content=saved(digit(7))).json()["results"][0]["digit"] == 7
        )


def test_a_broken_model_stops_the_build_and_the_start(zoo_folder, tmp_path):
    environment = os.environ | {"BENTOML_HOME": str(tmp_path)}
    built = subprocess.run([TOOLS / "ranvier", "bento", zoo_folder / "broken"], env=environment, capture_output=True)
    assert (built.returncode, b"cannot serve broken" in built.stderr) == (1, True)
    with Server("bentoml", wait=False, models=zoo_folder / "broken") as server:
        assert (server.process.wait(60), "ranvier: cannot serve broken" in server.log) == (1, True)


def test_bentoml_serve_keeps_to_loopback_replaces_a_stuck_worker_and_drains(zoo_folder):
    port = free_port()
    settings = {"RANVIER_MODELS": zoo_folder / "double", "RANVIER_UNRESPONSIVE_SECONDS": 2, "RANVIER_DRAIN_SECONDS": 3}
    with Process([TOOLS / "bentoml", "serve", "ranvier.bento:Ranvier", "--port", port], port, settings) as server:
        server.wait_until_ready()
        sockets = psutil.Process(server.process.pid).net_connections()
        assert [each.laddr.ip for each in sockets if each.laddr.port == port] == ["127.0.0.1"]

        (stuck,) = server.workers()
        stuck.suspend()
        until(lambda: "00002000" in re.search(r"ShdPnd.*", open_status(stuck))[0])  # its alarm has rung
        stuck.resume()
        until(lambda: [each for each in server.workers() if each != stuck])
        server.wait_until_ready()

        server.process.send_signal(signal.SIGTERM)
        until(lambda: httpx.get(f"{server.url}/readyz").status_code == 503)
        reply = httpx.post(f"{server.url}/v2/models/double/infer", json={"inputs": [tensor([1, 2, 3])]})
        assert (reply.status_code, reply.headers["connection"], server.process.wait(30)) == (200, "close", 0)


def open_status(process):
    with open(f"/proc/{process.pid}/status") as status:
        return status.read()
