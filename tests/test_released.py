"""What release 0.1.0 (commit 7b897d6) wrote into `released/` still opens."""

import os
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import ranvier
from ranvier_training.fit import Run
from ranvier_training.recipes import iris_perceptron
from support import datasets
from support.servers import Server, until
from support.servers import ranvier as command

RELEASED = Path(__file__).with_name("released")
ROWS = [[0.4, 500], [1.6, 20]]


def test_its_repository_is_served_and_routed_as_it_was():
    with Server(models=RELEASED / "models") as server:
        reply = server.post("/v1/rows/classify", json={"rows": ROWS}).json()
        assert (reply["version"], [result["label"] for result in reply["results"]]) == ("1", ["slim", "slim"])
        assert [result["confidence"] for result in reply["results"]] == pytest.approx([0.963527, 0.55222], abs=1e-5)
        until(lambda: server.metric("ranvier_comparisons_total", version="2") == 1)


def test_its_translator_still_translates():
    (result,) = ranvier.load(RELEASED / "translator").predict(["Lima Bob hates. Rome Ann adores."], attention=True)
    assert (result["text"], result["confidence"]) == ("Bob hates Lima. Ann adores Rome.", None)
    assert "".join(result["attention"][0]["target"]).strip() == "Bob hates Lima."


def test_training_goes_on_from_its_weights(tmp_path):
    options = [
        "--from",
        RELEASED / "models/shapes/1",
        "--set",
        "schedule.epochs=1",
        "--set",
        "schedule.learning_rate=1e-9",
    ]
    command("train", "rows-classifier", "--data", datasets.rows(tmp_path / "rows.csv"), *options, cwd=tmp_path)
    before, after = (
        load_file(folder / "weights.safetensors")
        for folder in (RELEASED / "models/shapes/1", tmp_path / "models/rows-classifier/1")
    )
    torch.testing.assert_close(after, before)


def test_training_resumes_from_its_checkpoint(tmp_path, need):
    need(os.environ.get("RANVIER_DATA_DIR"), "RANVIER_DATA_DIR")
    stopped = shutil.copy(next((RELEASED / "checkpoints").iterdir()), tmp_path)
    state = torch.load(stopped)
    torch.save(state | {"scores": [-1.0]}, stopped)  # a mark that starting afresh would not leave
    iris_perceptron.RECIPE.train(Run(tmp_path, is_quiet=True))
    first, *rest = torch.load(stopped)["scores"]
    assert (first, len(rest), min(rest) > 0.8) == (-1, 2, True)
