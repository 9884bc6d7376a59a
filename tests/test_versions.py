"""New versions, canaries, shadows and rollbacks, on a running server."""

import json
import shutil

import httpx
import pytest

from support import graphs
from support.servers import ADMIN, Server, assert_refused, first_output, load, tensor, until

ONES = tensor([1, 1, 1])
INFER, ROUTING = "/v2/models/m/infer", "/v2/repository/models/m/routing"


@pytest.fixture
def start(tmp_path):
    """Version N of the model multiplies by N."""
    graphs.save(graphs.scale(1), tmp_path, "m")
    return lambda *launcher, **settings: Server(*launcher, models=tmp_path, admin_key="admin-secret", **settings)


def answering(server, tries=1):
    """The versions that answer on that many new connections."""
    fresh = [httpx.post(server.url + INFER, json={"inputs": [ONES]}, verify=False) for _ in range(tries)]
    return {round(first_output(reply)[0]) if reply.status_code == 200 else reply.status_code for reply in fresh}


def reason(server, version):
    return next((e["reason"] for e in server.post("/v2/repository/index").json() if e["version"] == str(version)), None)


def test_a_new_version_takes_the_traffic_and_a_new_model_appears(start, launcher, tmp_path):
    with start(launcher) as server:
        graphs.save(graphs.scale(10), tmp_path, "m", 10)
        graphs.save(graphs.scale(9), tmp_path, "m", 9)
        graphs.save(graphs.scale(5), tmp_path, "other")
        until(lambda: answering(server) == {10} and server.infer("other", ONES).status_code == 200)
        assert first_output(server.infer("m/versions/1", ONES)) == [1, 1, 1]


def test_a_version_that_is_not_right_leaves_the_old_one_serving(start, tmp_path):
    whole = graphs.scale(2).SerializeToString()
    sample = {"format": 1, "samples": [{"inputs": {"x": [[1, 1, 1]]}, "outputs": {"y": [[3, 3, 3]]}}]}
    fails_to_run = graphs.graph(graphs.ROWS, "y = Gather<axis=1>(x, far)", far=[7, 8, 9])
    with start() as server:
        graphs.save(whole[: len(whole) // 2], tmp_path, "m", 2)
        graphs.save(whole, tmp_path, "m", 3, manifest=json.dumps(sample))
        graphs.save(whole, tmp_path, "m", 4, manifest=json.dumps({"format": 1, "sha256": {"model.onnx": "00"}}))
        graphs.save(fails_to_run, tmp_path, "m", 5)
        (tmp_path / "m/6").mkdir()
        assert answering(server) == {1}
        until(lambda: reason(server, 6) and "held back" in (reason(server, 5) or ""))
        for version, words in {
            2: "not a complete",
            3: "does not reproduce",
            4: "checksum",
            5: "held back, since it fails on",
        }.items():
            assert words in reason(server, version)
        assert answering(server) == {1}

        (tmp_path / "m/1/model.onnx").write_bytes(b"overwritten")
        until(lambda: reason(server, 1))
        assert answering(server) == {1}
        (tmp_path / "m/2/model.onnx").write_bytes(whole)  # the copy completes
        until(lambda: answering(server) == {2})


def test_fifty_swaps_under_load_lose_nothing_and_memory_returns(start, tmp_path):
    def is_right(status, content):
        reply = json.loads(content)
        return status == 200 and reply["outputs"][0]["data"] == [int(reply["model_version"])] * 3

    def swap(version):
        graphs.save(graphs.with_ballast(version, 6), tmp_path, "m", version)
        until(lambda: server.metric("ranvier_model_loaded", version=str(version)) == 2)
        shutil.rmtree(tmp_path / "m" / str(version - 1))

    with start(workers=2, keep_versions=1) as server, load(server, INFER, {"inputs": [ONES]}, 3, is_right) as outcomes:
        for version in range(2, 6):
            swap(version)
        before = server.memory()
        for version in range(6, 56):
            swap(version)
        until(lambda: server.memory() < before + 40e6, seconds=5)  # the swaps loaded 600 MB
    assert list(outcomes) == [True]


def test_a_canary_takes_its_share_and_its_disagreement_is_counted(start, tmp_path):
    graphs.save(graphs.scale(2), tmp_path, "m", 2)
    with start() as server:
        assert server.put(ROUTING, json={"traffic": {"1": 80, "2": 20}}, headers=ADMIN).status_code == 200
        inputs = [tensor([0, 0, 0]), ONES] * 250  # the versions agree on zeros alone
        canary = [each for each in inputs if server.infer("m", each).json()["model_version"] == "2"]
        assert 55 < len(canary) < 150
        until(lambda: server.metric("ranvier_comparisons_total") == len(canary))
        assert server.metric("ranvier_comparisons_total", version="2", outcome="disagreed") == canary.count(ONES)


def test_a_shadow_sees_every_request_and_answers_none(start, tmp_path):
    graphs.save(graphs.scale(2), tmp_path, "m", 2)
    graphs.save(graphs.ZOO["lookup"], tmp_path, "m", 3)
    (tmp_path / "m/routing.json").write_text('{"format": 1, "traffic": {"1": 100}, "shadow": "2"}')
    with start() as server:
        assert answering(server, 5) == {1}
        until(lambda: server.metric("ranvier_comparisons_total", version="2", outcome="disagreed") == 5)
        server.put(ROUTING, json={"traffic": {"1": 100}, "shadow": "3"}, headers=ADMIN)
        assert answering(server, 5) == {1}
        until(lambda: server.metric("ranvier_comparisons_total", version="3", outcome="failed") == 5)


def test_a_shadow_is_compared_on_task_routes_too(tmp_path):
    from ranvier.settings import bundled_models
    from support.pictures import digit, saved

    for version, name in enumerate(["digits-cnn", "digits-mlp"], start=1):
        shutil.copytree(bundled_models() / name / "1", tmp_path / "m" / str(version))
    (tmp_path / "m/routing.json").write_text('{"format": 1, "shadow": "2"}')
    with Server(models=tmp_path) as server:
        assert server.post("/v1/digits/classify", content=saved(digit(3))).json()["version"] == "1"
        until(lambda: server.metric("ranvier_comparisons_total", version="2", outcome="agreed") == 1)


def test_changes_reach_every_worker_and_a_rollback_survives_a_restart(start, tmp_path):
    graphs.save(graphs.scale(2), tmp_path, "m", 2)
    graphs.save(graphs.scale(1), tmp_path, "other")
    with start(workers=2) as server:
        for action, expected in (("unload", {404}), ("load", {2}), ("rollback", {1})):
            assert server.post(f"/v2/repository/models/m/{action}", headers=ADMIN).status_code == 200
            assert answering(server, 20) == expected
        assert_refused(server.post("/v2/repository/models/m/rollback", headers=ADMIN), 400, "no earlier version")
    with start() as server:
        assert answering(server) == {1}
        server.put(ROUTING, json={}, headers=ADMIN)
        assert answering(server) == {2}


def test_a_routing_that_cannot_be_followed_changes_nothing(start, tmp_path):
    graphs.save(b"broken", tmp_path, "m", 2)
    with start() as server:
        for routing, words in (({"7": 100}, "no version 7"), ({"2": 100}, "cannot load"), ({"1": -1}, "traffic")):
            assert_refused(server.put(ROUTING, json={"traffic": routing}, headers=ADMIN), 400, words)
        assert server.get(ROUTING, headers=ADMIN).json()["traffic"] == {}
        (tmp_path / "m/routing.json").write_text("{")
        until(lambda: "routing.json" in server.log)
        assert answering(server) == {1}
