import calendar
import json
import re
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranvier.inputs.subwords import LONGEST_PASSAGE, passages
from support.servers import assert_refused, tensor

ROUTE = "/v1/text/translate"
MODELS = ["fr-en-transformer", "fr-en-rnn"]


def english(server, *texts, **options):
    reply = server.post(ROUTE, json={"texts": texts, **options})
    assert reply.status_code == 200, reply.text
    return [result["text"] for result in reply.json()["results"]]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("beam", [1, 4, 16])
def test_a_sentence_is_translated(bundled, model, beam):
    assert english(bundled, "Le chat est noir.", model=model, beam=beam) == ["The cat is black."]


def test_a_text_keeps_its_layout_and_what_is_not_french(bundled):
    text = "- Le chat est noir. Le chien est blanc. 😀\r\n\r\n  https://example.org/chat\n\n東京 42\n"
    expected = "- The cat is black. The dog is white. 😀\r\n\r\n  https://example.org/chat\n\n東京 42\n"
    assert english(bundled, text, "", " ") == [expected, "", " "]


def test_typography_does_not_change_a_translation(bundled):
    typings = "Où est l'école ?", "Où est l’école\u202f?", "Ou\u0300 est  l'e\u0301cole?"
    assert set(english(bundled, *typings)) == {"Where is the school?"}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("french", "facts"),
    [
        ("Zorane a 4827 livres.", ["Zorane has 4827 books."]),
        ("Je m'appelle Marie.", ["My name is Marie."]),
        ("Il ne me reste que 19,99 €.", ["€19.99"]),
        ("Un café vaut 3,20 euros ici.", ["3.20 euros"]),
        ("Elle a bu 2,5 litres d'eau.", ["2.5 liters", "water"]),
        ("Ils demandent 1\u00a0250 euros.", ["1,250 euros"]),
        ("Tout a commencé le 17 mars 1984.", ["March 17, 1984"]),
        ("Mon voisin a soixante-quinze ans.", ["seventy-five"]),
        ("Rose ne viendra pas avant 14h30.", ["Rose", "n't|not", "14:30"]),
        ("Pierre n'aime pas les arachides.", ["Pierre", "n't|not", "arachides|peanuts"]),
        ("Léa part le 3 juin.\nElle a 20 € 😀", ["Léa.*June 3.*\n.*€20 😀"]),
        ("19,99 €", ["^€19.99$"]),
    ],
)
def test_facts_come_through(bundled, model, french, facts):
    (text,) = english(bundled, french, model=model)
    assert [fact for fact in facts if not re.search(fact, text)] == [], text


@pytest.mark.parametrize("model", MODELS)
def test_every_month_comes_through(bundled, model):
    french = "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"
    found = english(bundled, *(f"Nous partons le 15 {month}." for month in french.split()), model=model)
    assert [re.findall(r"(\w+) 15", text) for text in found] == [[month] for month in calendar.month_name[1:]]


@pytest.mark.parametrize(
    "text",
    ["The cat is black.", "Das ist nicht gut.", "La casa es bonita.", "東京", "Il pleut. It is raining hard."],
)
def test_what_is_not_french_is_refused(bundled, text):
    assert_refused(bundled.post(ROUTE, json={"texts": [text]}), 400, "not French")


@pytest.mark.parametrize("model", MODELS)
def test_what_the_model_cannot_translate_is_an_error_beside_what_it_can(bundled, model):
    hard = "La cour d'appel a débouté le syndicat de sa demande d'annulation du plan de sauvegarde de l'emploi."
    easy, refused = bundled.post(ROUTE, json={"texts": ["Il pleut.", hard], "model": model}).json()["results"]
    assert (easy["confidence"] > 0.8, "La cour d'appel" in refused["error"]) == (True, True)


def test_capitals_and_an_address_inside_a_sentence_survive(bundled):
    shouted, addressed = english(bundled, "LE CHAT EST NOIR.", "Mon adresse est jean@example.org, merci.")
    assert (shouted, addressed.partition(",")[0]) == ("THE CAT IS BLACK.", "My address is jean@example.org")


def test_a_long_sentence_is_translated_to_its_end(bundled):
    (text,) = english(
        bundled,
        "Le chat est noir, " + "il fait beau aujourd'hui, nous allons à la plage, " * 8 + "et le chien est blanc.",
    )
    assert ("black" in text, "white" in text) == (True, True)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["chat", "l'eau", " ", " ", ", ", ". ", "\n", "« ", " »", "x" * 200]), max_size=300).map(
        "".join
    )
)
def test_passages_hold_every_word_once_and_are_short(text):
    parts = [text[start:end] for start, end in passages(text)]
    assert list(filter(str.isalpha, "".join(parts))) == list(filter(str.isalpha, text))
    assert all(len(part) <= LONGEST_PASSAGE or " " not in part for part in parts)


@pytest.mark.parametrize("model", MODELS)
def test_requests_share_a_search_and_get_what_they_get_alone(bundled, model):
    sentences = ["Je mange une pomme.", "Il pleut.", "Nous sommes ici.", "Elle lit un livre.", "Viens vite !", "Merci."]
    before = bundled.metric("ranvier_batch_rows_count", model=model)
    replies = bundled.at_once(ROUTE, [{"texts": [sentence], "model": model} for sentence in sentences])
    assert bundled.metric("ranvier_batch_rows_count", model=model) - before < len(sentences)
    assert [reply.json()["results"][0]["text"] for reply in replies] == [
        english(bundled, s, model=model)[0] for s in sentences
    ]


def test_other_routes_are_answered_during_a_long_translation(bundled):
    before = bundled.metric("ranvier_batch_rows_count", model=MODELS[0])
    long = threading.Thread(target=english, args=(bundled, "Ma sœur a acheté une voiture rouge hier. " * 400))
    long.start()
    runs_seen = set()
    while long.is_alive():
        assert bundled.post("/v1/rows/classify", json={"rows": [[5.1, 3.5, 1.4, 0.2]]}).status_code == 200
        runs_seen.add(bundled.metric("ranvier_batch_rows_count", model=MODELS[0]) - before)
    assert len(runs_seen) > 2


@pytest.mark.parametrize("model", MODELS)
def test_the_alignment_has_a_row_for_each_subword_written(bundled, model):
    (result,) = bundled.post(f"{ROUTE}?attention=true&model={model}", content="Le chat dort. Il pleut.").json()[
        "results"
    ]
    assert "".join(piece for table in result["attention"] for piece in table["target"]).strip() == result["text"]
    table = result["attention"][0]
    assert np.shape(table["weights"]) == (len(table["target"]), len(table["source"]))
    np.testing.assert_allclose(np.sum(table["weights"], axis=1), 1, atol=0.01)


@pytest.mark.parametrize(
    ("body", "status", "word"),
    [
        ({"texts": ["Oui."], "beam": 0}, 400, "beam"),
        ({"texts": ["Oui."], "beam": 17}, 400, "16"),
        ({"texts": [5]}, 400, "must be a string"),
        ({"tokens": [["Oui"]]}, 400, "'texts'"),
        ({"texts": ["Oui. " * 20_001]}, 413, "100,000"),
    ],
)
def test_a_bad_request_names_its_cause(bundled, body, status, word):
    assert_refused(bundled.post(ROUTE, content=json.dumps(body)), status, word)


@pytest.mark.parametrize("model", MODELS)
def test_the_graph_itself_refuses_an_enormous_beam(bundled, model):
    inputs = tensor([5, 2], name="source", datatype="INT32"), tensor([0] * 5000, name="beam", datatype="INT32")
    assert_refused(bundled.infer(model, *inputs), 400, "cannot run")
