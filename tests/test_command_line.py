import csv
import json
import shutil
import subprocess
import sys
from io import StringIO

import numpy as np
import pytest

import ranvier
from ranvier_training.datasets.columns import read_sentences
from support.pictures import digit, line_of, saved
from support.servers import ranvier as command


def lines_of(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def test_help_and_serving_import_nothing_heavy_that_they_do_not_need():
    def imported(code):
        return set(
            subprocess.check_output(
                [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], text=True
            ).split()
        )

    assert not {"numpy", "pydantic", "torch"} & imported("import ranvier.cli, ranvier_training.commands")
    assert not {"torch", "transformers"} & imported("import ranvier.server, ranvier_training.evaluation.scoring")


def test_models_lists_scores_as_json_in_a_pipe():
    listed = {entry["name"]: entry for entry in json.loads(command("models").stdout)}
    assert (listed["digits-cnn"]["task"], listed["digits-cnn"]["scores"][0]["data"]) == (
        "classify-digits",
        "MNIST test",
    )
    assert sum(entry["bytes"] for entry in listed.values()) < 60e6


@pytest.mark.parametrize("model", ["pair", "echo", "strings", "scalar"])
def test_the_curl_that_inspect_prints_works(zoo, zoo_folder, model):
    curl = command("inspect", zoo_folder / model).stdout.strip().splitlines()[-1]
    printed = subprocess.check_output(curl.replace("http://127.0.0.1:3000", zoo.url), shell=True)
    assert json.loads(printed)["model_name"] == model


def test_predict_carries_on_past_an_unreadable_file(tmp_path):
    for number in range(700):  # enough to be shared between processes
        (tmp_path / f"{number:03}.png").write_bytes(b"damaged" if number == 5 else saved(digit(number % 10, 40)))
    archive = shutil.make_archive(tmp_path.with_name("scans"), "zip", tmp_path)
    finished = command("predict", "digits-cnn", tmp_path, "absent.png", archive, check=False)
    expected = [None if number == 5 else number % 10 for number in range(700)]
    assert [line.get("digit") for line in lines_of(finished)] == [*expected, None, *expected]
    assert (finished.returncode, finished.stderr.count("\n")) == (1, 3)
    assert "005.png: not a readable image" in finished.stderr


def test_predict_takes_a_text_whole_or_by_lines():
    text = "Dogs bark.\r\n\r\nCats sleep.\r\n"
    assert [len(line["tokens"]) for line in lines_of(command("predict", "pos-rnn", "-", stdin=text))] == [6]
    assert [line["input"] for line in lines_of(command("predict", "pos-rnn", "-", "--lines", stdin=text))] == [
        "-:1",
        "-:3",
    ]


def test_csv_output_is_safe_in_a_spreadsheet(tmp_path):
    (tmp_path / "=cmd.txt").write_text("@home = fun")
    command("predict", "pos-rnn", "=cmd.txt", "--output", "out.csv", cwd=tmp_path)
    rows = list(csv.DictReader(StringIO((tmp_path / "out.csv").read_text())))
    assert [(row["input"], row["text"]) for row in rows] == [("'=cmd.txt", word) for word in ("'@home", "'=", "fun")]


def test_conllu_output_reads_back():
    printed = command("predict", "pos-rnn", "-", "--format", "conllu", stdin="I don't know.\nDogs bark!").stdout
    first, second = read_sentences(printed.splitlines(), "output")
    assert (first.text, first.words, second.tags[0]) == ("I don't know.", ["I", "do", "n't", "know", "."], "NOUN")


def test_predict_never_overwrites_its_input(tmp_path):
    (tmp_path / "a.txt").write_text("Dogs bark")
    assert command("predict", "pos-rnn", "a.txt", "--output", "a.txt", cwd=tmp_path, check=False).returncode == 1
    assert (tmp_path / "a.txt").read_text() == "Dogs bark"


def test_a_mistyped_name_gets_a_suggestion_in_one_line():
    finished = command("predict", "digit-cnn", "-", check=False)
    assert (finished.returncode, finished.stderr) == (
        1,
        "ranvier: there is no model 'digit-cnn'; did you mean 'digits-cnn'?\n",
    )


def test_python_takes_paths_pillow_images_and_arrays(tmp_path):
    digit(3).save(tmp_path / "three.png")
    model, colour = ranvier.load("digits-cnn"), digit(6).convert("RGB")
    inputs = [
        tmp_path / "three.png",
        str(tmp_path / "three.png"),
        colour,
        np.asarray(colour),
        np.asarray(digit(9)),
        object(),
    ]
    assert [result.get("digit") for result in model.predict(inputs)] == [3, 3, 6, 6, 9, None]
    assert ranvier.load("digits-reader").predict([line_of([4, 2])])[0]["text"] == "42"


def test_words_and_digits_are_read_a_line_each_whatever_ends_the_line(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"violin\rParis\r\n\nxqzzy\n")
    embedded = command("predict", "words-cbow", tmp_path / "words.txt", "--task", "embed-words").stdout.splitlines()
    assert [json.loads(line)["vector"] is None for line in embedded] == [False, False, True]
    drawn = command("predict", "digits-gan", "-", stdin="3\n 7\nx\n", check=False).stdout.splitlines()
    assert ["pixels" in json.loads(line) for line in drawn] == [True, True, False]
