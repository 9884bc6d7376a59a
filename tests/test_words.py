import numpy as np
import pytest

from support.servers import assert_refused

SIMILAR, EMBED = "/v1/words/similar", "/v1/words/embed"


def results(server, route, **body):
    reply = server.post(route, json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()["results"]


def test_an_analogy_is_solved_without_the_words_that_were_asked(bundled):
    (result,) = results(bundled, SIMILAR, queries=[{"positive": ["Paris", "germany"], "negative": ["france"]}], top=100)
    words, scores = zip(*((entry["word"], entry["score"]) for entry in result["words"]), strict=True)
    assert (words[0], len(set(words)), {"paris", "germany", "france"} & set(words)) == ("berlin", 100, set())
    assert list(scores) == sorted(scores, reverse=True)


@pytest.mark.parametrize("model", ["words-skipgram", "words-cbow", "words-glove", "words-nnlm"])
def test_a_score_is_the_cosine_of_the_two_vectors(bundled, model):
    (nearest,) = results(bundled, SIMILAR, queries=["violin"], top=1, model=model)[0]["words"]
    found = results(bundled, EMBED, words=[" Violin", "xqzzy", nearest["word"]], model=model)
    first, unknown, second = (result["vector"] for result in found)
    assert (unknown, np.linalg.norm(first), np.dot(first, second)) == (
        None,
        pytest.approx(1, abs=1e-3),
        pytest.approx(nearest["score"], abs=1e-3),
    )


def test_a_query_s_answer_does_not_depend_on_the_others(bundled):
    many = results(bundled, SIMILAR, queries=["river", {"positive": ["a", "b", "c", "d", "e"]}, "xqzzy"] * 40)
    assert many[0] == many[-3] == results(bundled, SIMILAR, queries=["river"])[0]
    assert "'xqzzy' is not among" in many[2]["error"]


@pytest.mark.parametrize(
    ("route", "body", "word"),
    [
        (SIMILAR, {"queries": [{"positive": "king"}]}, "positive"),
        (SIMILAR, {"queries": [{"postive": ["king"]}]}, "postive"),
        (SIMILAR, {"queries": [{"positive": ["king"] * 11}]}, "10"),
        (SIMILAR, {"queries": [{"positive": ["king"], "negative": ["King"]}]}, "nothing"),
        (SIMILAR, {"queries": [{}]}, "nothing"),
        (SIMILAR, {"queries": ["king"], "top": 101}, "100"),
        (EMBED, {"words": [7]}, "string"),
    ],
)
def test_a_bad_request_names_its_cause(bundled, route, body, word):
    assert_refused(bundled.post(route, json=body), 400, word)
