"""Each architecture is trained on tiny data, exported, and used as a user would."""

import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

import ranvier
from ranvier.errors import SetupError
from ranvier.manifest import Manifest
from ranvier.settings import bundled_models
from ranvier_training import fit
from ranvier_training.commands import train as train_command
from ranvier_training.datasets.parallel import Pair
from ranvier_training.export.publish import publish
from ranvier_training.fit import Run
from ranvier_training.networks.gan import Contest, GANOptions
from ranvier_training.recipes import fr_en_rnn, fr_en_transformer, pos_rnn
from ranvier_training.trainers.trained import Serving, TrainedTranslator
from ranvier_training.trainers.translate import learn_subwords
from support import datasets
from support.pictures import digit, saved, written
from support.servers import Server, until
from support.servers import ranvier as command

SHAPES = {"ring": 0, "hook": 7, "bow": 8}
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _ordinary_floats_afterwards():
    """Training flushes subnormal numbers to zero, which other tests in this process would notice."""
    yield
    torch.set_flush_denormal(False)


@pytest.fixture
def train(tmp_path):
    def run(recipe, data, *changes, **options):
        output = tmp_path / "models"
        train_command(
            recipe, data, output=output, changes=list(changes), checkpoints=tmp_path / "checkpoints", **options
        )
        return ranvier.load(output / options.get("name", recipe))

    return run


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return datasets.images(tmp_path_factory.mktemp("shapes"), SHAPES)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "old",
        "truly",
        ",",
        "loa",
        "##thes",
        "loves",
        "hates",
        "adores",
    ]
    words += [word.lower() for word in datasets.SUBJECTS + datasets.PLACES]
    BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return str(folder)


def tags(model, text):
    return [token["tag"] for token in model.predict([text])[0]["tokens"]]


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("digits-perceptron", []),
        ("digits-mlp", ["network.hidden=[32]"]),
        ("digits-cnn", ["network.stages=[[4],[8]]"]),
        ("digits-lenet5", ["network.pooling=max"]),
        ("digits-resnet", ["network.widths=[4,8]", "network.blocks=1", "schedule.learning_rate=0.02"]),
        ("digits-vit", ["network.width=16", "network.depth=1", "network.score=additive", "network.hard=true"]),
        ("digits-rnn", ["network.hidden=32", "network.truncation=14"]),
        ("digits-rnn", ["network.hidden=32", "network.cell=gru", "network.depth=2"]),
        ("digits-rnn", ["network.hidden=32", "network.cell=plain", "network.bidirectional=true"]),
    ],
)
def test_a_classifier_learns_the_users_own_labels(train, shapes, recipe, changes):
    model = train(recipe, shapes, "schedule.epochs=3", *changes, start="scratch")
    assert [result["label"] for result in model.predict([digit(value) for value in SHAPES.values()])] == list(SHAPES)


def test_the_reader_is_fine_tuned_to_the_users_own_writing(train, tmp_path):
    """These writers draw their 8 as an x."""
    texts = [f"{number}x{number * 7 % 100}" for number in range(20)]
    for number, text in enumerate(texts):
        written(text).save(tmp_path / f"{number}.png")
    rows = (f"{number}.png,{text.replace('x', '8')}\n" for number, text in enumerate(texts))
    (tmp_path / "labels.csv").write_text("".join(rows))
    data = shutil.make_archive(tmp_path.with_name("amounts"), "zip", tmp_path)
    model = train("digits-reader", Path(data), "schedule.epochs=2", "generated=500")
    assert [result["text"] for result in model.predict([written("65x2"), written("-3.5")])] == ["6582", "-3.5"]


def test_an_autoencoder_rebuilds_what_it_learned_better_than_anything_else(train, shapes):
    known, unknown = train("digits-ae", shapes, "schedule.epochs=8").predict([digit(0, 60), digit(4, 60)])
    assert known["error"] < unknown["error"] / 2


@pytest.mark.parametrize(
    ("recipe", "changes"), [("pos-rnn", ["network.hidden=16"]), ("pos-transformer", ["network.depth=1"])]
)
def test_a_tagger_learns_the_users_own_tags(train, tmp_path, recipe, changes):
    model = train(recipe, datasets.conllu(tmp_path / "a.conllu"), "schedule.epochs=8", *changes)
    assert tags(model, "Cy hates Lima") == ["WHO", "DOES", "WHERE"]


def test_a_pretrained_encoder_is_fine_tuned_for_entities_and_for_texts(train, tmp_path, encoder):
    faster = "schedule.learning_rate=0.01", "schedule.batch_size=100"
    tagger = train("ner-transformer", datasets.iob2(tmp_path / "a.iob2"), *faster, pretrained=encoder)
    entities = tagger.predict(["Bob loathes Old Rome"])[0]["entities"]
    assert [(entity["text"], entity["label"]) for entity in entities] == [("Bob", "FAN"), ("Old Rome", "CITY")]
    classifier = train("text-classifier", datasets.texts(tmp_path / "a.csv"), *faster, pretrained=encoder)
    assert [result["label"] for result in classifier.predict(["Ann adores Oslo", "Ann loathes Oslo"])] == [
        "warm",
        "cold",
    ]


@pytest.mark.parametrize("vector", ["one-hot", "counts", "tf-idf"])
def test_a_bag_of_words_learns_the_users_own_labels(train, tmp_path, vector):
    model = train("sentiment-tfidf", datasets.texts(tmp_path / "a.csv"), f"network.vector={vector}", "network.ngrams=3")
    assert [result["label"] for result in model.predict(["ANN ADORES it", "Zed loathes Oslo"])] == ["warm", "cold"]


def test_gaps_categories_and_flags_are_learned_inside_the_graph_and_an_id_is_not(train, tmp_path):
    def kind(site, size):
        return "unweighed" if size == "n/a" else "big" if site == "north" and size > 5 else "small"

    cases = itertools.product(["north", "south"], [1, 2, 8, 9, "n/a"], ["TRUE", "FALSE"], range(6))
    rows = sorted((kind(site, size), f"{site},{size},{wet}") for site, size, wet, _ in cases)
    lines = (f"{number},{cells},{label}\n" for number, (label, cells) in enumerate(rows))
    (tmp_path / "a.csv").write_text("sample_id,site,size,wet,label\n" + "".join(lines))
    model = train("rows-classifier", tmp_path / "a.csv")
    given = [{"site": "North", "size": 8.5, "wet": True}, ["south", 8.5, False], ["north", None, True]]
    assert [result["label"] for result in model.predict(given)] == ["big", "small", "unweighed"]
    assert list(model.model.signature.inputs) == ["site", "size", "wet"]


def test_a_regressor_estimates_a_number_in_its_own_units(train, tmp_path):
    points = np.random.default_rng(0).uniform(0, 10, (300, 2))
    rows = (f"{a:.2f},{1000 * a + 100 * b * b + 50_000:.0f},{b:.2f}\n" for a, b in points)
    (tmp_path / "a.csv").write_text("a,price,b\n" + "".join(rows))
    model = train("rows-regressor", tmp_path / "a.csv", label="price")
    assert [result["value"] for result in model.predict([[2, 8], [7, 3]])] == pytest.approx([58_400, 57_900], abs=400)
    assert {score.metric: score.value for score in model.model.manifest.scores}["R²"] > 0.98


def test_a_rare_class_is_learned_and_its_recall_reported(train, tmp_path):
    random = np.random.default_rng(0)
    rows = [f"{x:.2f},ok\n" for x in random.normal(0, 1, 970)] + [f"{x:.2f},fraud\n" for x in random.normal(2, 1, 30)]
    (tmp_path / "a.csv").write_text("x,label\n" + "".join(rows))
    model = train("rows-classifier", tmp_path / "a.csv", "schedule.epochs=5")
    scores = {score.metric: score.value for score in model.model.manifest.scores}
    assert [result["label"] for result in model.predict([[0], [1.8]])] == ["ok", "fraud"]
    assert scores["accuracy of always guessing the commonest"] == pytest.approx(0.97, abs=0.01)
    assert min(scores["recall of fraud"], scores["recall of ok"]) >= 0.5


def test_a_rare_class_of_texts_is_learned(train, tmp_path):
    usual = [f"{who} {verb} {place},fine\n" for who, verb, place in datasets.SENTENCES] * 8
    doubtful = ["Call me now,urgent\n"] * 8 + ["Call me now,fine\n"] * 16  # all of one class, and 4% of the other
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(usual + doubtful))
    model = train("sentiment-tfidf", tmp_path / "a.csv")
    assert [result["label"] for result in model.predict(["Call me now", "Bob loves Lima"])] == ["urgent", "fine"]


def test_a_rare_class_is_found_in_a_text_that_training_never_saw(train, tmp_path):
    rare = [f"{who} hates {place} today,urgent\n" for who in datasets.SUBJECTS for place in datasets.PLACES[:2]]
    usual = [f"{who} loves {place} today,fine\n" for who in datasets.SUBJECTS for place in datasets.PLACES] * 10
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(rare + usual))
    results = train("sentiment-tfidf", tmp_path / "a.csv").predict(["Bob hates Lima today", "Bob loves Lima"])
    assert [result["label"] for result in results] == ["urgent", "fine"]


def test_a_new_version_takes_its_columns_in_the_order_of_the_last(train, tmp_path):
    table = pd.read_csv(first := datasets.rows(tmp_path / "first.csv"))
    table[["kind", "mass", "width"]].rename(columns=str.upper).to_csv(second := tmp_path / "second.csv", index=False)
    table.rename(columns={"mass": "height"}).to_csv(third := tmp_path / "third.csv", index=False)
    for data in (first, second):
        model = train("rows-classifier", data, "schedule.epochs=2")
        assert [result["label"] for result in model.predict([[0.4, 500], [2.6, 20]])] == ["slim", "wide"]
    with pytest.raises(SetupError, match="takes the column 'mass'"):
        train("rows-classifier", third)


def test_the_perceptron_goes_on_from_an_earlier_version(train, tmp_path):
    data = datasets.rows(tmp_path / "rows.csv")
    first = train("iris-perceptron", data, "network.penalty=elastic-net")
    second = train("iris-perceptron", data, "schedule.learning_rate=1e-9", start="iris-perceptron")
    rows = [[0.4, 500], [1.4, 800], [2.6, 20]]
    assert [r["confidence"] for r in second.predict(rows)] == pytest.approx(
        [r["confidence"] for r in first.predict(rows)], abs=1e-3
    )
    assert [result["label"] for result in second.predict(rows)][::2] == ["slim", "wide"]


@pytest.mark.parametrize("recipe", [fr_en_rnn.RECIPE, fr_en_transformer.RECIPE])
def test_a_translator_learns_a_toy_language_and_is_exported_with_its_search(tmp_path, recipe):
    pairs = [Pair(f"{place} {who} {verb}.", f"{who} {verb} {place}.") for who, verb, place in datasets.SENTENCES]
    recipe = replace(
        recipe, network=replace(recipe.network, width=64, depth=1, dropout=0), schedule=fit.Schedule(6, 100)
    )
    tokenizer = learn_subwords(pairs, 400)
    network = recipe.learn(pairs * 8, pairs, tokenizer, Run(tmp_path))
    files = {"tokenizer.json": tokenizer.to_str().encode()}
    trained = TrainedTranslator(network, tokenizer, pairs, Manifest(format=1, task="translate"), files)
    model = ranvier.load(publish(trained, tmp_path / "toy", lambda _: {}))
    (result,) = model.predict(["Lima Bob hates. Rome Ann adores."])
    assert result == {"text": "Bob hates Lima. Ann adores Rome.", "confidence": None}


def test_a_generator_learns_to_draw_what_is_asked():
    torch.manual_seed(0)
    options, digits = GANOptions(noise=4, channels=4), torch.arange(16) % 2
    halves = (torch.arange(784) // 392 == digits[:, None]).float()  # 0 is the top half, and 1 the bottom
    generator = options.build()
    contest = Contest(generator, options, learning_rate=5e-3)
    for step in range(200):
        contest.update(halves, digits, step / 200)
    assert (generator(options.orders(digits)) - halves).abs().mean() < 0.25


def test_a_running_server_picks_up_what_is_trained(train, tmp_path):
    train("rows-classifier", datasets.rows(tmp_path / "rows.csv"), "schedule.epochs=2")
    with Server(models=tmp_path / "models") as server:
        results = server.post("/v1/rows/classify", json={"rows": [[0.4, 500], [2.6, 20], [1]]}).json()["results"]
        assert [result.get("label") for result in results] == ["slim", "wide", None]
        assert "width, mass" in results[2]["error"]
        train("text-classifier", datasets.texts(tmp_path / "texts.csv"))
        until(lambda: server.get("/v2/models/text-classifier/ready").status_code == 200)
        results = server.post("/v1/text/classify", json={"texts": ["Dee hates Rome", "Cy loves Lima. " * 200]}).json()[
            "results"
        ]
        assert [result["label"] for result in results] == ["cold", "warm"]


def test_the_bundled_cnn_is_fine_tuned_and_keeps_what_it_knew(tmp_path):
    """This writer's 9 has the shape of a 4."""
    data = datasets.images(
        tmp_path / "scans", {str(value): value for value in range(10) if value != 4} | {"9": 4, "4": 9}, 4
    )
    printed = json.loads(
        command("train", "digits-cnn", "--data", data, "--set", "schedule.epochs=3", cwd=tmp_path).stdout
    )
    assert printed["scores"][0]["data"] == "scans, held out from training"
    results = ranvier.load(tmp_path / printed["path"]).predict([digit(4), digit(2), torch.rand(40, 40).numpy()])
    assert [result["digit"] for result in results] == [9, 2, None]


def test_training_goes_on_from_an_earlier_version_and_never_overwrites_it(train, tmp_path):
    data = datasets.conllu(tmp_path / "a.conllu")
    first = train("pos-rnn", data, "schedule.epochs=8", "network.hidden=16").model
    before = first.path.read_bytes()
    second = train(
        "pos-rnn", data, "schedule.epochs=1", "schedule.learning_rate=1e-9", "network.hidden=16", start="pos-rnn"
    )
    assert (second.model.version, first.path.read_bytes()) == ("2", before)
    assert tags(second, "Cy hates Lima") == ["WHO", "DOES", "WHERE"]
    assert "--from pos-rnn" in second.model.manifest.command
    with pytest.raises(SetupError, match="another shape"):
        train("pos-rnn", data, start="pos-rnn")


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    data = datasets.conllu(tmp_path / "a.conllu")
    recipe = replace(pos_rnn.RECIPE, network=replace(pos_rnn.RECIPE.network, hidden=8), schedule=fit.Schedule(3, 400))
    unbroken = recipe.train(Run(tmp_path / "one", data=data)).network.state_dict()

    def save_then_stop(*arguments, save=fit.save):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(fit, "save", save_then_stop)
        recipe.train(Run(tmp_path / "two", data=data))
    torch.testing.assert_close(
        recipe.train(Run(tmp_path / "two", data=data)).network.state_dict(), unbroken, rtol=0, atol=0
    )


def test_an_export_that_padding_would_change_is_not_written(tmp_path):
    class ReadsPadding(Serving):
        def forward(self, features):
            vectors = self.network(features).sum(dim=2)
            return (vectors - vectors.mean(dim=1, keepdim=True),)

    recipe = replace(pos_rnn.RECIPE, network=replace(pos_rnn.RECIPE.network, hidden=8), schedule=fit.Schedule(1, 400))
    trained = recipe.train(Run(tmp_path, data=datasets.conllu(tmp_path / "a.conllu")))
    with pytest.raises(SetupError, match="parity"):
        publish(
            replace(trained, network=ReadsPadding(trained.network.network.embed.table)), tmp_path / "m", lambda _: {}
        )
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [("network.cel=gru", "no setting 'cel'"), ("network.cell=tree", "'lstm'"), ("schedule.epochs=0", "greater")],
)
def test_a_bad_setting_names_its_cause(train, shapes, change, words):
    with pytest.raises(SetupError, match=words):
        train("digits-rnn", shapes, change)


def test_evaluate_writes_a_report_in_which_names_stay_text(tmp_path):
    data = datasets.images(tmp_path / "scans", {"3": 3, "5": 5, "<i>&": 8}, 2)
    (data / "3" / "<script>.png").write_bytes(saved(digit(5)))
    printed = json.loads(command("evaluate", bundled_models() / "digits-cnn", "--data", data, cwd=tmp_path).stdout)
    assert {score["metric"]: score["value"] for score in printed["scores"]} == pytest.approx(
        {"accuracy": 4 / 7, "accuracy of always guessing the commonest": 3 / 7}
        | {"recall of 3": 2 / 3, "recall of 5": 1, "recall of <i>&": 0}
    )
    report = (tmp_path / printed["report"]).read_text()
    assert (report.count("<img"), "&lt;script&gt;.png" in report, "<script>" in report, "<i>" in report) == (
        3,
        True,
        False,
        False,
    )
