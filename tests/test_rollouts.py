"""A new version is judged by the requests that the serving one was asked."""

import json
import shutil
import tempfile
import warnings

import httpx
import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ranvier.settings import bundled_models
from support import graphs
from support.pictures import digit, saved
from support.servers import ADMIN, Server, tensor, until

SECRET = 7_654_321
REQUEST, ROUTING = tensor([1, 2, SECRET]), "/v2/repository/models/m/routing"
BAD = {
    "NaN weights": (graphs.graph(graphs.ROWS, "y = Mul(x, w)", w=np.full(3, np.nan, np.float32)), "non-finite", "NaN"),
    "another input": (graphs.graph("(float[N,3] z) => (float[N,3] y)", "y = Neg(z)"), "interface", "no input 'x'"),
    "another output": (graphs.graph("(float[N,3] x) => (float[N,3] z)", "z = Neg(x)"), "interface", "no output 'y'"),
    "another type": (graphs.graph("(double[N,3] x) => (double[N,3] y)", "y = Neg(x)"), "interface", "expected FP64"),
    "another width": (graphs.graph("(float[N,4] x) => (float[N,4] y)", "y = Neg(x)"), "interface", "expected [-1, 4]"),
}
OVERFLOWS = graphs.graph(graphs.ROWS, "y = Exp(x)")
LOOKS_UP = graphs.graph(graphs.ROWS, "i = Cast<to=7>(x) y = Gather(table, i)", table=np.ones(100, np.float32))
BAD_ON_REAL = {"overflow": (OVERFLOWS, "non-finite", "NaN or infinity"), "lookup": (LOOKS_UP, "failures", "fails on")}


@pytest.fixture
def start(tmp_path):
    graphs.save(graphs.scale(1), tmp_path, "m")
    return lambda **settings: Server(models=tmp_path, admin_key="admin-secret", **settings)


def versions(server, tries=1, given=REQUEST):
    """Those that answer on that many new connections."""
    with httpx.Client(headers={"Connection": "close"}, verify=False) as client:
        replies = [client.post(f"{server.url}/v2/models/m/infer", json={"inputs": [given]}) for _ in range(tries)]
    return {reply.json().get("model_version") for reply in replies}


def entry(server, version):
    index = server.post("/v2/repository/index").json()
    return next((each for each in index if each["version"] == str(version) and each["name"] == "m"), {})


def hold(server, version):
    return until(lambda: "since" in (reason := entry(server, version).get("reason", "")) and reason)


@pytest.mark.parametrize("has_traffic", [True, False])
def test_a_bad_version_is_held_back_with_its_reason(start, tmp_path, has_traffic):
    cases = (BAD | BAD_ON_REAL).values() if has_traffic else BAD.values()
    with start() as server:
        assert not has_traffic or versions(server) == {"1"}
        for version, (model, cause, words) in enumerate(cases, start=2):
            graphs.save(model, tmp_path, "m", version)
            assert words in hold(server, version)
            assert server.metric("ranvier_version_held", version=str(version), cause=cause) == 1
            until(lambda words=words: words in server.log)
        assert versions(server) == {"1"}
        assert str(SECRET) not in server.log + json.dumps(server.post("/v2/repository/index").json())
    assert not [file for file in tmp_path.rglob("*.json") if str(SECRET) in file.read_text()]


def test_a_good_version_takes_over_and_its_changes_are_reported(start, tmp_path):
    with start() as server:
        for given in (REQUEST, *[tensor([0, 0, 0])] * 3):
            versions(server, given=given)
        graphs.save(graphs.scale(2), tmp_path, "m", 2)
        rollout = until(lambda: entry(server, 2).get("rollout"))
        assert (versions(server), rollout["requests"], rollout["changed"]) == ({"2"}, 4, 0.25)
        assert server.metric("ranvier_rollout_changed_ratio", version="2") == 0.25
        assert server.metric("ranvier_rollout_speed_ratio", version="2") == rollout["speed"] > 0
        until(lambda: "25% of answers changed" in server.log)


def test_every_worker_follows_the_one_that_saw_the_request_and_so_does_a_restart(start, tmp_path):
    with start(workers=2) as server:
        versions(server)
        graphs.save(OVERFLOWS, tmp_path, "m", 2)
        hold(server, 2)
        until(lambda: server.metric("ranvier_model_loaded", version="2") == 2)
        assert versions(server, 20, tensor([1, 1, 1])) == {"1"}
    with start() as server:
        assert (versions(server), "NaN or infinity" in hold(server, 2)) == ({"1"}, True)
        assert server.infer("m/versions/2", tensor([0, 0, 0])).json()["outputs"][0]["data"] == [1, 1, 1]
        assert server.put(ROUTING, json={"traffic": {"2": 100}}, headers=ADMIN).status_code == 200
        assert versions(server) == {"2"}
        server.put(ROUTING, json={}, headers=ADMIN)
    with start() as server:
        assert versions(server) == {"2"}


def test_a_replacement_worker_agrees_where_the_repository_keeps_no_hold(start, tmp_path):
    with start() as server:
        versions(server)
        graphs.save(OVERFLOWS, tmp_path, "m", 2)
        hold(server, 2)
        next(tmp_path.glob("m/2.held-*")).unlink()
        server.workers()[0].kill()
        assert versions(server) == {"1"}


def test_a_bad_file_written_over_the_serving_one_is_held_back_and_a_good_one_is_not(tmp_path):
    (file := tmp_path / "m.onnx").write_bytes(graphs.scale(1).SerializeToString())
    with Server(models=file) as server:
        versions(server)
        file.write_bytes(OVERFLOWS.SerializeToString())
        hold(server, 1)
        assert server.infer("m", REQUEST).json()["outputs"][0]["data"] == [1, 2, SECRET]
        file.write_bytes(graphs.scale(2).SerializeToString())
        until(lambda: server.infer("m", REQUEST).json()["outputs"][0]["data"][0] == 2)


def test_a_made_up_input_condemns_no_version(start, tmp_path):
    """It takes only zeros."""
    picky = graphs.graph(
        graphs.ROWS, "big = Mul(x, far) i = Cast<to=7>(big) y = Gather(t, i)", far=np.float32(1e3), t=np.float32([5])
    )
    with start() as server:
        graphs.save(picky, tmp_path, "m", 2)
        assert "waiting" in hold(server, 2)
        until(lambda: versions(server, given=tensor([0, 0, 0])) == {"2"})


def test_a_one_hot_encoder_with_other_categories_takes_over(tmp_path):
    def save(version, categories):
        rows = np.array(categories * 2, object)[:, None]
        with warnings.catch_warnings(action="ignore"):
            pipeline = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(rows, np.arange(len(rows)) % 2)
            graphs.save(to_onnx(pipeline, rows[:1]), tmp_path, "m", version)

    save(1, ["red", "blue"])
    with Server(models=tmp_path) as server:
        server.post("/v1/rows/classify", json={"rows": [["red"]]})
        save(2, ["green", "blue"])
        assert "fails on 1 of 1" in hold(server, 2)
        save(3, ["red", "green", "blue"])
        until(lambda: server.post("/v1/rows/classify", json={"rows": [["red"]]}).json()["version"] == "3")
        assert server.metric("ranvier_version_held") == 0


@pytest.mark.parametrize(
    "row", [[5.1, 3.5, 1.4, 0.2], {"sepal length": 5.1, "sepal width": 3.5, "petal length": 1.4, "petal width": 0.2}]
)
def test_moved_columns_hold_a_version_back_only_from_callers_who_send_lists(tmp_path, row):
    shutil.copytree(bundled_models() / "iris-perceptron", tmp_path / "m")
    with Server(models=tmp_path) as server, tempfile.TemporaryDirectory(dir=tmp_path, prefix=".") as hidden:
        server.post("/v1/rows/classify", json={"rows": [row]})
        staged = shutil.copytree(tmp_path / "m/1", tmp_path / hidden / "2")
        manifest = json.loads((staged / "manifest.json").read_text())
        (staged / "manifest.json").write_text(json.dumps(manifest | {"columns": manifest["columns"][::-1]}))
        staged.rename(tmp_path / "m/2")
        verdict = until(lambda: (found := entry(server, 2)).get("rollout") and found)
        assert ("'sepal length' has moved from place 1 to 4" in verdict["reason"]) == isinstance(row, list)


def test_a_task_s_requests_are_replayed_from_their_own_form(tmp_path):
    shutil.copytree(bundled_models() / "digits-cnn", tmp_path / "m")
    with Server(models=tmp_path) as server:
        server.post("/v1/digits/classify", files=[("image", saved(digit(value))) for value in (3, 5)])
        for version, name in ((2, "digits-ae"), (3, "digits-mlp")):
            shutil.copytree(bundled_models() / name / "1", tmp_path / "m/.next").rename(tmp_path / f"m/{version}")
            verdict = until(lambda version=version: (found := entry(server, version)).get("rollout") and found)
            assert ("cannot do the task" in verdict["reason"]) == (version == 2)
        assert (verdict["rollout"]["requests"], verdict["rollout"]["changed"]) == (2, 0)


@pytest.mark.parametrize("model", [OVERFLOWS, LOOKS_UP, BAD["another input"][0]])
def test_a_canary_can_be_set_before_it_arrives_and_a_bad_one_is_rolled_back(start, tmp_path, model):
    with start(workers=2) as server:
        assert server.put(ROUTING, json={"canary": {"version": 2, "percent": 20}}, headers=ADMIN).status_code == 200
        assert versions(server, 5) == {"1"}
        graphs.save(model, tmp_path, "m", 2)
        until(lambda: versions(server, 20) and server.metric("ranvier_version_held", version="2", cause="canary"))
        assert "rolled back" in hold(server, 2)
        until(lambda: versions(server, 40) == {"1"})


def test_bad_requests_do_not_roll_a_good_canary_back(start, tmp_path):
    graphs.save(graphs.scale(2), tmp_path, "m", 2)
    (tmp_path / "m/routing.json").write_text('{"canary": {"version": "2", "percent": 30}}')
    with start() as server:
        for _ in range(100):
            server.infer("m", tensor([1]))
            server.infer("m/versions/2", tensor([1]))
            server.infer("m", REQUEST)
        server.post("/v2/repository/models/m/load", headers=ADMIN)  # returns after the next look at the canary
        assert versions(server, 40) == {"1", "2"}


@pytest.mark.parametrize(
    ("output", "weights", "outcome"),
    [
        ("logits", [np.eye(3), 5 * np.eye(3) + 1], "agreed"),
        ("y", [np.eye(3), 5 * np.eye(3) + 1], "agreed"),
        ("y", [np.eye(3), -np.eye(3)], "disagreed"),
        ("value", [np.eye(3), 5 * np.eye(3)], "disagreed"),
        ("embedding", [np.eye(3), 5 * np.eye(3) + 0.01], "agreed"),
        ("embedding", [np.eye(3), np.diag([-9, 1, 4])], "disagreed"),
    ],
)
def test_a_shadow_is_compared_by_what_its_output_stands_for(tmp_path, output, weights, outcome):
    for version, own in enumerate(weights, start=1):
        signature = f"(float[N,3] x) => (float[N,3] {output})"
        graphs.save(graphs.graph(signature, f"{output} = MatMul(x, w)", w=np.float32(own)), tmp_path, "m", version)
    (tmp_path / "m/routing.json").write_text('{"shadow": "2"}')
    with Server(models=tmp_path) as server:
        versions(server, given=tensor([1, 2, 3]))
        until(lambda: server.metric("ranvier_comparisons_total", version="2", outcome=outcome) == 1)
