import signal
import socket

import httpx
import psutil
import pytest

from loadtest.processes import free_port
from support import graphs
from support.servers import Server, first_output, load, ranvier, request, tensor, until

ONES = {"inputs": [tensor([1, 1, 1])]}
INFER = "/v2/models/double/infer"


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_under_load_fails_readiness_and_answers_every_accepted_request(zoo_folder, workers):
    slow = request("/v2/models/heavy/infer", bytes(12 * 500), "Inference-Header-Content-Length: 0")
    with (
        Server(models=zoo_folder, workers=workers, drain_seconds=1) as server,
        load(server, INFER, ONES, clients=6) as outcomes,
        server.connect() as kept_alive,
        server.connect() as used_once,
    ):
        until(lambda: outcomes[200] > 100)
        kept_alive.send(slow)
        used_once.send(slow.replace(b"HTTP/1.1", b"HTTP/1.0"))
        server.process.send_signal(signal.SIGTERM)
        until(lambda: httpx.get(f"{server.url}/readyz", verify=False).status_code == 503)
        assert (kept_alive.reply().status_code, used_once.reply().status_code) == (200, 200)
        assert server.process.wait(30) == 0
    assert set(outcomes) <= {200, "ConnectionRefusedError"}


def test_a_killed_worker_is_replaced_and_its_counts_are_kept(zoo_folder):
    with Server(models=zoo_folder / "double", workers=2) as server:
        for _ in range(20):
            httpx.post(server.url + INFER, json=ONES, verify=False)
        assert server.metric("ranvier_model_request_seconds_count") == 20
        server.client.headers["Connection"] = "close"
        server.metric("ranvier_workers")
        victim = server.workers()[0]
        victim.kill()
        until(lambda: not is_running(victim))
        for _ in range(20):  # those that reach its socket wait for the replacement
            assert first_output(server.post(INFER, json=ONES)) == [2, 2, 2]
        until(lambda: server.metric("ranvier_workers") == 2)
        assert server.metric("ranvier_model_request_seconds_count") == 40


def test_a_killed_supervisor_leaves_no_orphans(zoo_folder):
    with Server(models=zoo_folder / "double", workers=2) as server:
        workers = server.workers()
        server.process.kill()
        until(lambda: not any(map(is_running, workers)))
        assert len(workers) == 2


def assert_one_line(finished, words):
    assert finished.returncode == 1
    assert finished.stderr.count("\n") == 1, finished.stderr
    assert words in finished.stderr


@pytest.mark.parametrize("option", ["--port", "--grpc-port"])
def test_a_taken_port_stops_start_up_even_if_its_owner_would_share_it(option):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        ports = {"--port": free_port(), option: taken.getsockname()[1]}
        assert_one_line(ranvier("serve", *sum(ports.items(), ()), check=False), "Address already in use")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"RANVIER_WORKERS": "0"}, "workers"),
        ({"RANVIER_MAX_BODY_BYTES": "lots"}, "max_body_bytes"),
        ({"RANVIER_API_KEYS": ","}, "lists nothing"),
        ({"RANVIER_TLS_KEY": __file__, "RANVIER_TLS_CERTIFICATE": __file__}, "PEM"),
        ({"RANVIER_DEVICE": "cuda", "CUDA_VISIBLE_DEVICES": ""}, "cannot use CUDA"),
    ],
)
def test_a_bad_setting_stops_start_up(setting, words):
    assert_one_line(ranvier("serve", "--port", free_port(), check=False, **setting), words)


def test_having_nothing_to_serve_stops_start_up(tmp_path):
    def serve(*paths):
        return ranvier("serve", *paths, "--port", free_port(), check=False)

    assert_one_line(serve(tmp_path), "no model to serve")
    assert_one_line(serve(tmp_path / "absent.onnx"), "does not exist")
    graphs.save(b"broken", tmp_path / "repository", "m")
    assert_one_line(serve(tmp_path / "repository"), "cannot serve m: not a complete ONNX model")
    (tmp_path / "good.onnx").write_bytes(graphs.scale(1).SerializeToString())
    (tmp_path / "bad.onnx").write_bytes(b"broken")
    assert_one_line(serve(tmp_path / "good.onnx", tmp_path / "bad.onnx"), "cannot serve bad")
