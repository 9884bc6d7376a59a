"""Recent traffic against a baseline."""

import json
import os

import httpx
import numpy as np
import pytest

from ranvier.monitoring.drift import Feature, report
from ranvier.settings import bundled_models
from ranvier_training.datasets import mnist
from support import datasets, graphs
from support.servers import Server, assert_no_fault, tensor, until
from support.servers import ranvier as command


def drift(server, model):
    return server.get(f"/v1/models/{model}/drift").json()


def flagged(server, model):
    return [feature["name"] for feature in drift(server, model)["features"] if feature["drifted"]]


def in_fifties(rows):
    return [rows[start : start + 50] for start in range(0, len(rows), 50)]


@pytest.mark.parametrize(("baseline", "recent"), [(1000, 1000), (1000, 50), (250, 125), (24, 1000)])
def test_unchanged_traffic_raises_an_alarm_in_under_one_window_in_a_hundred(baseline, recent):
    random = np.random.default_rng(0)
    draws = [
        lambda count: random.lognormal(size=count).astype(np.float32),
        lambda count: random.poisson(2, count).astype(np.float32),
        lambda count: np.where(random.random(count) < 0.05, np.nan, random.normal(size=count)).astype(np.float32),
        lambda count: random.zipf(1.5, count).astype(str).astype(object),
    ]

    def window():
        features = [Feature(None, baseline, recent) for _ in draws * 2]
        for feature, draw in zip(features, draws * 2, strict=True):
            feature.add(draw(baseline + recent))
        return report({str(place): feature.counts() for place, feature in enumerate(features)})

    assert sum(window()["drifted"] for _ in range(300)) < 3


@pytest.mark.parametrize("workers", [1, 2])
def test_one_shifted_column_is_named_within_2000_requests(tmp_path, workers):
    def send(rows):
        for number, row in enumerate(rows.tolist()):
            clients[number % len(clients)].post("/v2/models/m/infer", json={"inputs": [tensor(row)]})

    graphs.save(graphs.ZOO["sum-of-row"], tmp_path, "m")
    rows = np.random.default_rng(0).normal([0, 5000, -3], [1, 2, 100], (3200, 3)).round(3)
    with Server(models=tmp_path, workers=workers) as server:
        assert drift(server, "m") == {"baseline": "traffic", "samples": 0, "drifted": False, "features": []}
        clients = [httpx.Client(base_url=server.url, verify=False) for _ in range(16)]
        send(rows[:2000])
        until(lambda: drift(server, "m")["samples"] > 300)
        assert (flagged(server, "m"), server.metric("ranvier_drifted")) == ([], 0)
        send(rows[2000:] + np.array([0, 2, 0]))
        until(lambda: flagged(server, "m") == ["x[1]"])
        assert (server.metric("ranvier_drifted"), server.metric("ranvier_drift_score", feature="x[1]") > 0.25) == (
            1,
            True,
        )
        for client in clients:
            client.close()
        assert_no_fault(server)


def test_rows_of_many_lengths_raise_no_alarm(tmp_path):
    graphs.save(graphs.ZOO["mean-of-row"], tmp_path, "m")
    random = np.random.default_rng(0)
    with Server(models=tmp_path) as server:
        for length in random.integers(2, 30, 1400):
            server.infer("m", tensor(random.random(length).tolist()))
        found = drift(server, "m")
        assert (found["drifted"], "x: size" in [feature["name"] for feature in found["features"]]) == (False, True)


def test_a_trained_model_is_compared_with_its_data_and_shows_new_categories_and_gaps(tmp_path):
    random = np.random.default_rng(0)

    def customers(count, plans=("basic", "pro"), gaps=0.02):
        ages = np.where(random.random(count) < gaps, None, random.normal(40, 10, count).round(1))
        return [
            [age, str(plan), round(spend, 2)]
            for age, plan, spend in zip(ages, random.choice(plans, count), random.random(count).tolist(), strict=True)
        ]

    rows = (f"{age or ''},{plan},{spend},{spend > 0.5}\n" for age, plan, spend in customers(600))
    (tmp_path / "a.csv").write_text("age,plan,spend,label\n" + "".join(rows))
    command("train", "rows-classifier", "--data", "a.csv", "--name", "m", "--set", "schedule.epochs=2", cwd=tmp_path)
    with Server(models=tmp_path / "models") as server:
        for traffic, expected in ((customers(300), set()), (customers(1000, ["basic", "gold"], 0.4), {"age", "plan"})):
            for some in in_fifties(traffic):
                server.post("/v1/rows/classify", json={"rows": some})
            assert set(flagged(server, "m")) - {"result: confidence"} == expected
        found = drift(server, "m")
    features = {feature["name"]: feature for feature in found["features"]}
    assert (found["baseline"], "gold" in json.dumps(found)) == ("training", False)
    assert (features["plan"]["new"], features["age"]["missing"]) == pytest.approx((0.5, 0.4), abs=0.06)


@pytest.mark.parametrize("change", ["inverted", "noisy"])
@pytest.mark.parametrize("route", ["task", "tensors"])
def test_other_digits_after_mnist_are_flagged(need, change, route):
    def send(images):
        for some in in_fifties(images.reshape(-1, 784).round(2)):
            if route == "task":
                server.post("/v1/digits/classify", json={"images": some.tolist()})
            else:
                server.infer("digits-mlp", tensor(some.tolist(), some.shape) | {"name": "pixels"})

    need(os.environ.get("RANVIER_DATA_DIR"), "RANVIER_DATA_DIR")
    random = np.random.default_rng(0)
    images = random.permutation(mnist.read("t10k")[0])[:2100] / 255
    with Server(models=bundled_models() / "digits-mlp") as server:
        send(images[:1500])
        assert (flagged(server, "digits-mlp"), drift(server, "digits-mlp")["samples"] > 100) == ([], True)
        later = images[1500:]
        send(1 - later if change == "inverted" else (later + random.normal(0, 0.1, later.shape)).clip(0, 1))
        assert drift(server, "digits-mlp")["drifted"]


def test_another_kind_of_text_is_flagged():
    reviews = [f"{who} {verb} {place}" + " a lot" * (len(who + verb) % 3) for who, verb, place in datasets.SENTENCES]
    facts = [
        f"In {1800 + number}, the Parliament of {place} established a committee."
        for number, place in enumerate(datasets.PLACES * 100)
    ]
    with Server(models=bundled_models() / "sentiment-tfidf") as server:
        for texts, is_drifted in ((reviews * 25, False), (facts, True)):
            for some in in_fifties(texts):
                server.post("/v1/text/classify", json={"texts": some})
            assert drift(server, "sentiment-tfidf")["drifted"] == is_drifted
        assert "text: length" in flagged(server, "sentiment-tfidf")
