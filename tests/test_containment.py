"""No model, stray file or dead worker may harm the rest."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import psutil
import pytest

from support import graphs
from support.servers import ADMIN, Server, assert_no_fault, assert_refused, first_output, request, tensor, until

ONES = tensor([1, 1, 1])
LOOP = "step (int64 i, bool go, float[N,3] a) => (bool on, float[N,3] b) { on = Identity(go) b = Neg(a) }"
CRASHES = graphs.graph(
    "(int32[N,1] x) => (int32[N,1] y)", "minus = Neg(x) y = Div(least, minus)", least=np.int32(-(2**31))
)
HANGS = graphs.graph(graphs.ROWS, f"y = Loop<body = {LOOP}>(many, yes, x)", many=np.int64(10**18), yes=True)


@pytest.fixture
def start(tmp_path):
    for version in (1, 2):
        graphs.save(graphs.scale(version), tmp_path, "m", version)
    return lambda **settings: Server(models=tmp_path, admin_key="admin-secret", **settings)


def reason(server, name):
    return next((entry["reason"] for entry in server.post("/v2/repository/index").json() if entry["name"] == name), "")


def admin(server, name, action):
    return server.post(f"/v2/repository/models/{name}/{action}", headers=ADMIN)


def replace_worker(server):
    (worker,) = server.workers()
    worker.kill()
    server.client.headers["Connection"] = "close"
    until(lambda: [each for each in server.workers() if each != worker])


def test_a_model_that_crashes_its_trial_is_named_and_the_rest_are_served(start, tmp_path):
    graphs.save(CRASHES, tmp_path, "early")
    with start() as server:
        workers = server.workers()
        graphs.save(CRASHES, tmp_path, "late")
        until(lambda: reason(server, "late"))
        assert reason(server, "early") == reason(server, "late") == "its trial crashed with SIGFPE"
        assert "late: version 1 is not served: its trial crashed" in server.log
        assert first_output(server.infer("m", ONES)) == [2, 2, 2]
        assert server.workers() == workers


def test_a_trial_that_never_ends_holds_up_nothing(start, tmp_path):
    (keys := tmp_path / ".keys").write_text("old")
    with start(api_keys_file=keys, trial_seconds=600) as server:
        graphs.save(HANGS, tmp_path, "hangs")
        (trial,) = until(lambda: server.workers()[0].children())
        keys.write_text("new")
        server.client.headers["Authorization"] = "Bearer old"
        until(lambda: server.infer("m", ONES).status_code == 401)
        server.client.headers["Authorization"] = "Bearer new"
        assert admin(server, "m", "rollback").status_code == 200
        assert first_output(server.infer("m", ONES)) == [1, 1, 1]
        assert trial.is_running()
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(10) == 0
        assert not trial.is_running()


def test_a_trial_has_a_time_limit(start, tmp_path):
    graphs.save(HANGS, tmp_path, "hangs")
    with start(trial_seconds=2) as server:
        assert reason(server, "hangs") == "its trial did not end within 2 s"


def test_a_load_that_was_killed_for_its_memory_is_tried_again_on_request(start, tmp_path):
    with start() as server:
        graphs.save(graphs.scale(7), tmp_path, "large")
        until(lambda: server.workers()[0].children())[0].kill()  # as the kernel would
        assert "memory" in until(lambda: reason(server, "large"))
        assert admin(server, "large", "load").status_code == 200
        assert first_output(server.infer("large", ONES)) == [7, 7, 7]


def in_a_function():
    loop = "step (int64 i, bool go, float[1] a) => (bool on, float[1] b) { on = Identity(go) b = Neg(a) }"
    return onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17, "own": 1]> test (int64[1] x) => (float[1] y) {{ y = own.Count(x) }}
        <domain: "own", opset_import: ["": 17]> Count (n) => (out) {{
            yes = Constant<value = bool {{1}}>() one = Constant<value = float[1] {{1}}>()
            out = Loop<body = {loop}>(n, yes, one) }}"""
    )


SLOW = {  # a model, a quick input, and one that is no larger but far slower
    "function": (in_a_function(), tensor([1], [1], datatype="INT64"), tensor([10**15], [1], datatype="INT64")),
    "resize": (
        graphs.graph(
            "(float[4] x) => (float y)",
            'big = Resize<mode="cubic">(small, , x) y = ReduceSum<keepdims=0>(big)',
            small=np.ones((1, 1, 8, 8), np.float32),
        ),
        tensor([1, 1, 1, 1], [4]),
        tensor([1, 1, 300, 300], [4]),
    ),
    "attention": (
        graphs.graph(
            "(float[N,T,1] x) => (float[N,T,1] y)",
            "t = Transpose<perm=[0,2,1]>(x) p = MatMul(x, t) a = Sin(p) b = Sin(a) w = Softmax(b) y = MatMul(w, x)",
        ),
        tensor([1] * 7000, [3500, 2, 1]),
        tensor([1] * 7000, [1, 7000, 1]),
    ),
}


@pytest.mark.parametrize("name", SLOW)
def test_a_slow_run_after_quick_ones_leaves_the_loop_free(tmp_path, name):
    model, quick, slow = SLOW[name]
    graphs.save(model, tmp_path, name)
    with Server(models=tmp_path, deadline_seconds=2, max_run_bytes=2**31) as server:
        assert {server.infer(name, quick).status_code for _ in range(10)} == {200}
        running = threading.Thread(target=server.infer, args=(name, slow))
        running.start()
        answered_meanwhile = 0
        while running.is_alive():  # only a run on a thread leaves its request in the count while others are answered
            answered_meanwhile += server.metric("ranvier_buffered_bytes") > 0
        assert answered_meanwhile >= 3


def test_a_worker_that_stops_responding_is_replaced(start):
    with start(unresponsive_seconds=2) as server:
        (worker,) = server.workers()
        worker.suspend()
        until(lambda: "has not responded" in server.log)
        server.client.close()
        with server.connect() as connection:
            assert connection.send(request("/readyz", method="GET")).reply().status_code == 200
        assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


STRAYS = {
    "m.onnx": (lambda path: path.write_bytes(b"stray"), "two models are named 'm'"),
    "loop.onnx": (lambda path: path.symlink_to(path), None),
    "loop": (lambda path: path.symlink_to(path), None),
    "m/3": (lambda path: path.symlink_to(path), None),
    "m/2/loop": (lambda path: path.symlink_to(path), None),
    "pipe.onnx": (os.mkfifo, None),
    os.fsdecode(b"\xff.onnx"): (lambda path: path.write_bytes(b"stray"), None),
    "mobile.ort": (lambda path: path.write_bytes(b"stray"), ".ort format"),
}


def test_stray_entries_affect_only_themselves(start, tmp_path):
    graphs.save(graphs.scale(5), tmp_path, "other")
    with start() as server:
        for name, (make, _) in STRAYS.items():
            make(tmp_path / name)
        graphs.save(graphs.scale(1), tmp_path.parent, tmp_path.name, 9)  # a version, in the wrong folder
        assert admin(server, "m", "rollback").status_code == admin(server, "other", "unload").status_code == 200
        for _ in ("before", "and after the worker is replaced"):
            assert first_output(server.infer("m", ONES)) == [1, 1, 1]
            assert_refused(server.infer("other", ONES), 404, "unloaded")
            assert all(words in reason(server, name) for name, (_, words) in STRAYS.items() if words)
            assert server.metric("ranvier_load_failures") == 5
            replace_worker(server)
        assert_no_fault(server)


def test_a_repository_that_vanishes_goes_on_serving_and_admits_that_it_cannot_change(tmp_path):
    graphs.save(graphs.scale(2), tmp_path / "mounted", "m")
    with Server(models=tmp_path / "mounted", admin_key="admin-secret") as server:
        (tmp_path / "mounted").rename(tmp_path / "away")
        until(lambda: "does not exist" in server.log)
        assert_refused(admin(server, "m", "unload"), 400, "cannot write")
        assert first_output(server.infer("m", ONES)) == [2, 2, 2]


def test_a_routing_that_does_not_take_effect_is_not_reported_as_done(start, tmp_path):
    with start() as server:
        (tmp_path / "m/config.pbtxt").write_text("max_batch_size: many")
        assert_refused(admin(server, "m", "rollback"), 400, "not in force", "config.pbtxt")
        (tmp_path / "m/config.pbtxt").unlink()
        assert admin(server, "m", "load").status_code == 200
        assert first_output(server.infer("m", ONES)) == [2, 2, 2]


@pytest.mark.parametrize("garbled", [None, b"secret\n\xff\xfe", "secret".encode("utf-16-le")])
def test_a_key_file_that_is_gone_or_garbled_lets_nobody_in_until_it_is_mended(start, tmp_path, garbled):
    (keys := tmp_path / ".keys").write_text("secret")
    with start(api_keys_file=keys) as server:
        server.client.headers["Authorization"] = "Bearer secret"
        keys.write_bytes(garbled) if garbled else keys.unlink()
        until(lambda: server.infer("m", ONES).status_code == 401)
        until(lambda: "no key of" in server.log)
        replace_worker(server)
        assert server.infer("m", ONES).status_code == 401
        keys.write_text("secret")
        until(lambda: server.infer("m", ONES).status_code == 200)


@pytest.mark.parametrize("workers", [1, 2])
def test_counters_never_fall_when_workers_die(start, workers):
    with start(workers=workers) as server:
        server.client.headers["Connection"] = "close"
        for done in (10, 20):
            for _ in range(10):
                first_output(server.infer("m", ONES))
            assert server.metric("ranvier_model_request_seconds_count") == done
            for worker in server.workers():
                worker.kill()
            time.sleep(0.1)
            assert server.metric("ranvier_model_request_seconds_count") == done


def test_a_trial_whose_caller_dies_ends_in_silence():
    outlive_the_caller = "import os, time; os.kill(os.getppid(), 9); time.sleep(0.05)"
    program = f"from ranvier.isolation import Isolator; Isolator().call(10, exec, {outlive_the_caller!r})"
    caller = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False)
    assert (caller.returncode, caller.stderr) == (-signal.SIGKILL, "")
