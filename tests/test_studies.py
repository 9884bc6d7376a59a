"""Each study's quick form runs, and writes its table and plot."""

import os
import pkgutil

import pytest

from loadtest.processes import ROOT
from ranvier_training import studies
from ranvier_training.commands import study
from ranvier_training.fit import Run
from ranvier_training.study import conduct, find
from support.servers import ranvier

NAMES = [module.name.replace("_", "-") for module in pkgutil.iter_modules(studies.__path__)]


@pytest.mark.parametrize("name", NAMES)
def test_a_quick_study_fills_the_rows_that_the_manual_shows(name, tmp_path, need):
    need(name == "xor" or os.environ.get("RANVIER_DATA_DIR"), "RANVIER_DATA_DIR")
    study(name, tmp_path / "page.md", is_quick=True, checkpoints=tmp_path)
    for page in (tmp_path / "page.md", ROOT / "docs/studies.md"):
        section = page.read_text().partition(f"<!-- {name} -->")[2].partition(f"<!-- /{name} -->")[0]
        assert [arm for arm in find(name).arms if f"| {arm} | " not in section] == []
        assert (page.with_suffix("") / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_only_a_hidden_layer_solves_xor(tmp_path):
    solved = {
        arm: {trial["solved, %"] for trial in trials}
        for arm, trials in conduct("xor", Run(tmp_path), is_quick=True, jobs=1).items()
    }
    assert (solved["AND, one neuron"], solved["OR, one neuron"], solved["XOR, one neuron"]) == ({100}, {100}, {0})
    assert 100 in solved["XOR, 4 hidden units"]


def test_the_perceptron_names_95_percent_of_held_out_irises(tmp_path, need):
    need(os.environ.get("RANVIER_DATA_DIR"), "RANVIER_DATA_DIR")
    iris = find("iris")
    trials = [
        iris.trial(iris.arms["averaged weights"], Run(tmp_path, seed, is_quiet=True), False) for seed in range(50)
    ]
    assert sum(score for trial in trials for score in trial.values()) / 50 >= 95


def test_a_second_run_replaces_its_own_section_and_keeps_the_rest(tmp_path):
    page = tmp_path / "notes.md"
    page.write_text("Mine, above.\n<!-- xor -->\nstale\n<!-- /xor -->\nMine, below.\n")
    printed = ranvier("study", "xor", "--quick", "--jobs", 2, "--page", page, cwd=tmp_path).stdout
    text = page.read_text()
    assert (text.startswith("Mine, above."), text.endswith("Mine, below.\n"), "stale" in text) == (True, True, False)
    assert printed.strip() in text
