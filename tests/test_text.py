import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.servers import assert_refused

TAG = "/v1/text/tag"
TAGGERS = ["pos-transformer", "pos-rnn"]


def tagged(server, text, **options):
    reply = server.post(TAG, json={"texts": [text], **options})
    assert reply.status_code == 200, reply.text
    (result,) = reply.json()["results"]
    for span in (*result["tokens"], *result.get("entities", ())):
        assert text[span["start"] : span["end"]] == span["text"]
    return result


def column(result, field):
    return [token[field] for token in result["tokens"]]


@pytest.mark.parametrize("model", TAGGERS)
def test_one_word_gets_two_tags_by_its_context(bundled, model):
    assert column(tagged(bundled, "I saw a saw", model=model), "tag") == ["PRON", "VERB", "DET", "NOUN"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I don't think it's Mr. Lee's.", "I do n't think it 's Mr. Lee 's ."),
        ("“We can’t,” she said…", "“ We ca n’t , ” she said …"),
        (
            "See https://example.org/a?b=1, or mail jo@example.org.",
            "See https://example.org/a?b=1 , or mail jo@example.org .",
        ),
        ("It cost $1,234.50 (20%) :)", "It cost $ 1,234.50 ( 20 % ) :)"),
        ("cafe\u0301 👨‍👩‍👧 𝒳\r\nok", "cafe\u0301 👨‍👩‍👧 𝒳 ok"),
        (" \n", ""),
    ],
)
def test_splits_words_as_the_treebank_does(bundled, text, words):
    assert column(tagged(bundled, text), "text") == words.split()


@pytest.mark.parametrize("model", TAGGERS)
@pytest.mark.parametrize("retype", [str, str.upper, str.lower, lambda text: text.replace("'", "’")])
def test_tags_do_not_depend_on_how_it_was_typed(bundled, model, retype):
    tags = column(tagged(bundled, retype("We didn't buy the old house."), model=model), "tag")
    assert tags == ["PRON", "AUX", "PART", "VERB", "DET", "ADJ", "NOUN", "PUNCT"]


def test_finds_entities(bundled):
    result = tagged(bundled, "🙂 Maria Lopez left Microsoft and moved to New York.", model="ner-transformer")
    found = [(entity["text"], entity["label"]) for entity in result["entities"]]
    assert found == [("Maria Lopez", "PER"), ("Microsoft", "ORG"), ("New York", "LOC")]
    assert column(result, "tag")[:4] == ["O", "B-PER", "I-PER", "O"]


def test_tokens_and_plain_text_give_what_texts_gives(bundled):
    expected = tagged(bundled, "Dogs bark loudly")
    assert bundled.post(TAG, json={"tokens": [["Dogs", "bark", "loudly"]]}).json()["results"] == [expected]
    for charset in ("utf-8", "utf-16"):
        headers = {"Content-Type": f"text/plain; charset={charset}"}
        assert bundled.post(TAG, content="Dogs bark loudly".encode(charset), headers=headers).json()["results"] == [
            expected
        ]


@pytest.mark.parametrize("content_type", ["text/plain;charset=UTF-8", "application/x-www-form-urlencoded"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"text": ["I love it"]}', "unknown field 'text'"),
        ('{texts: ["I love it"]}', "line 1, column 2"),
        ('{"seed": 1,\n "texts": ["é" "b"]}', "line 2, column 16"),
        ('{"seed": 1, "texts": [a, b]}', "line 1, column 23"),
        ("{'texts': ['I love it']}", "line 1, column 2"),
        ('{"texts": "I love it"}', "one list"),
        ('{"texts": ["I love it"]', "ends too early"),
        ('["I love it"]', "a JSON object"),
        ("[object Object]", "a JSON object"),
    ],
)
def test_mistyped_json_is_never_taken_for_a_text(bundled, content_type, body, words):
    assert_refused(bundled.post("/v1/text/classify", content=body, headers={"Content-Type": content_type}), 400, words)


def test_options_may_come_before_the_texts(bundled):
    reply = bundled.post(TAG, content='{"seed": 1, "texts": ["a", "b"]}', headers={"Content-Type": "text/plain"})
    assert [column(result, "text") for result in reply.json()["results"]] == [["a"], ["b"]]


def test_one_caller_s_options_do_not_reach_the_next(bundled):
    statuses = [bundled.post(TAG, json={"texts": ["a"], "version": version}).status_code for version in (1.5, 1.0, 1)]
    assert statuses == [400, 200, 200]


@pytest.mark.parametrize(
    ("body", "words"),
    [('{"texts": ["Hi"]}', ["Hi"]), ("[Hi]", ["[", "Hi", "]"]), ("{sighs} No", ["{", "sighs", "}", "No"])],
)
def test_a_request_that_a_browser_calls_plain_text_is_still_a_request(bundled, body, words):
    reply = bundled.post(TAG, content=body, headers={"Content-Type": "text/plain;charset=UTF-8"})
    assert column(reply.json()["results"][0], "text") == words


@pytest.mark.parametrize("model", TAGGERS)
@pytest.mark.parametrize("sentence", ["The dog chased a cat. ", "the dog chased a cat and "])
def test_a_long_text_is_tagged_whole(bundled, model, sentence):
    tags = column(tagged(bundled, sentence * 2000, model=model), "tag")
    assert len(tags) == 12_000
    assert set(tags[2::6]) == {"VERB"}


@pytest.mark.parametrize("model", [*TAGGERS, "ner-transformer"])
def test_a_text_gets_the_same_answer_in_company(bundled, model):
    texts = ["Time flies", "Fruit flies like a banana", "Book it", "Go", "He read the book in Paris last May ."]
    alone = [tagged(bundled, text, model=model) for text in texts]
    listed = bundled.post(TAG, json={"texts": texts, "model": model}).json()["results"]
    merged = [
        r.json()["results"][0] for r in bundled.at_once(TAG, [{"texts": [text], "model": model} for text in texts])
    ]
    for expected, *others in zip(alone, listed, merged, strict=True):
        for other in others:
            assert column(other, "tag") == column(expected, "tag")
            assert column(other, "confidence") == pytest.approx(column(expected, "confidence"), abs=0.02)


def test_attention_has_a_row_of_weights_for_each_word(bundled):
    first, second = tagged(bundled, "I ran. She walked home.", attention=True)["attention"]
    assert (first["first_token"], second["first_token"]) == (0, 3)
    assert np.sum(second["weights"], axis=1) == pytest.approx([1] * 4, abs=0.01)


@settings(max_examples=60)
@given(st.text(max_size=80))
def test_any_text_gets_exact_offsets_and_loses_no_letter(bundled, text):
    words = "".join(column(tagged(bundled, text), "text"))
    assert list(filter(str.isalnum, words)) == list(filter(str.isalnum, text))


def test_bad_texts_name_their_cause(bundled):
    assert_refused(bundled.post(TAG, json={"texts": "I saw"}), 400, "one list")
    assert_refused(bundled.post(TAG, json={"tokens": ["I", "saw"]}), 400, "list of strings")
    assert_refused(bundled.post(TAG, json={"tokens": [["I", ""]]}), 400, "token 1 is empty")
    assert_refused(bundled.post(TAG, content="café".encode("latin-1")), 400, "UTF-8")
    assert_refused(bundled.post(TAG, content=b'{"texts": ["\\ud800"]}'), 400, "JSON")


@pytest.mark.parametrize("model", ["sentiment-transformer", "sentiment-rnn", "sentiment-tfidf"])
def test_sentiment_is_read_whatever_the_case_and_length(bundled, model):
    texts = [
        "A warm, funny and moving film.",
        "A WARM, FUNNY AND MOVING FILM.",
        "It isn't funny, just dull. " * 500,
        " ",
    ]
    warm, shouted, long, blank = bundled.post("/v1/text/classify", json={"texts": texts, "model": model}).json()[
        "results"
    ]
    assert (warm["label"], shouted["confidence"], long["label"]) == (
        "positive",
        pytest.approx(warm["confidence"]),
        "negative",
    )
    assert "no words" in blank["error"]


@pytest.mark.parametrize("model", ["sentiment-transformer", "sentiment-rnn"])
@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Order 4471 shipped on Monday.", "neutral"),
        ("Mrs. Okafor's booking is for 12 March,\nat 9:15.", "neutral"),
        ("I have no complaints.", "positive"),
        ("The toaster hasn't given me any problems.", "positive"),
        ("The toaster isn't any good.", "negative"),
        ("Lovely staff,\nand quick too 😀", "positive"),
        ("It quit after 3 days 😡", "negative"),
    ],
)
def test_everyday_sentiment(bundled, model, text, label):
    (result,) = bundled.post("/v1/text/classify", json={"texts": [text], "model": model}).json()["results"]
    assert (result["label"], result["confidence"]) == (label, result["probabilities"][label])
    assert sum(result["probabilities"].values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("Walmart had nothing to add, nor had Netflix.", {"Walmart": "ORG", "Netflix": "ORG"}),
        ("Tesla sold 400 cars, not Nikola Tesla.", {"Tesla": "ORG", "Nikola Tesla": "PER"}),
        ("We met Maria\nLopez in New\r\nYork.", {"Maria\nLopez": "PER", "New\r\nYork": "LOC"}),
        ("Paris\nLondon", {"Paris": "LOC", "London": "LOC"}),
        ("Tom\nAnna\n  Peter\n", {"Tom": "PER", "Anna": "PER", "Peter": "PER"}),
        ("Best wishes\nMaria", {"Maria": "PER"}),
        ("Smith, John; Lopez, Maria", dict.fromkeys(["Smith", "John", "Lopez", "Maria"], "PER")),
        ("John Smith\tParis\tGoogle", {"John Smith": "PER", "Paris": "LOC", "Google": "ORG"}),
    ],
)
def test_names_are_found_in_any_layout(bundled, text, entities):
    found = tagged(bundled, text, model="ner-transformer")["entities"]
    assert {entity["text"]: entity["label"] for entity in found} == entities


@pytest.mark.parametrize(("model", "tag"), [*((each, "SYM") for each in TAGGERS), ("ner-transformer", "O")])
def test_an_emoji_changes_no_other_word(bundled, model, tag):
    plain = tagged(bundled, "Thanks Maria, see you in Paris", model=model)
    found = tagged(bundled, "Thanks 🙏🏽 Maria ❤️, see you in Paris🇫🇷", model=model, attention=True)
    tags = column(found, "tag")
    assert ([tags.pop(place) for place in (9, 3, 1)], tags) == ([tag] * 3, column(plain, "tag"))
    for table in found.get("attention", ()):
        assert np.sum(table["weights"], axis=1) == pytest.approx([1] * 9, abs=0.01)
    assert column(tagged(bundled, "😀", model=model), "tag") == [tag]


def test_a_text_classifier_shows_its_attention(bundled):
    (result,) = bundled.post("/v1/text/classify?attention=true", content="Not a bad film.").json()["results"]
    assert result["words"] == ["Not", "a", "bad", "film", "."]
    np.testing.assert_allclose(np.sum(result["attention"][0]["weights"], axis=1), np.ones(5), atol=0.01)


def test_a_route_with_no_model_says_so(zoo):
    assert_refused(zoo.post("/v1/text/classify", json={"texts": ["good"]}), 404, "no model for the task")


def test_irises_are_named(bundled):
    rows = [[5.1, 3.5, 1.4, 0.2], [5.7, 2.8, 4.1, 1.3], [7.2, 3.0, 5.8, 2.3]]
    results = bundled.post("/v1/rows/classify", json={"rows": rows}).json()["results"]
    assert [result["label"] for result in results] == ["setosa", "versicolor", "virginica"]
