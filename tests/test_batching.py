"""An answer never depends on its neighbours."""

import json

import numpy as np
import pytest

from support.pictures import digit, encoded
from support.servers import assert_refused, first_output, ranvier, request, tensor


def together(server, model, *requests):
    """The replies, and how many runs of the model they took."""
    before = server.metric("ranvier_batch_rows_count", model=model)
    bodies = [each if "inputs" in each else {"inputs": [each]} for each in requests]
    replies = server.at_once(f"/v2/models/{model}/infer", bodies)
    return replies, server.metric("ranvier_batch_rows_count", model=model) - before


def test_requests_share_a_run_and_each_gets_its_own_rows(zoo):
    requests = [tensor([float(rows)] * 3 * rows, [rows, 3]) for rows in range(1, 9)]
    replies, runs = together(zoo, "double", *requests)
    assert [first_output(reply) for reply in replies] == [[2 * rows] * 3 * rows for rows in range(1, 9)]
    assert runs == 1


@pytest.mark.parametrize("height", [2, 2000])
@pytest.mark.parametrize("form", ["json", "binary"])
def test_many_alike_requests_each_get_their_own_reply_and_count(zoo, form, height):
    """Again and again, since the first runs go to a thread and later ones stay on the loop."""
    path, size = "/v2/models/double/infer", 12 * height
    rows = [np.arange(3 * height, dtype=np.float32).reshape(-1, 3) + number**3 for number in range(100)]
    inputs = [{"name": "x", "datatype": "FP32", "shape": [height, 3], "parameters": {"binary_data_size": size}}]
    header = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    requests = [
        request(path, json.dumps({"inputs": [tensor(each.ravel().tolist(), [height, 3])]}).encode())
        if form == "json"
        else request(path, header + each.tobytes(), f"Inference-Header-Content-Length: {len(header)}")
        for each in rows
    ]
    for _ in range(3):
        before = zoo.get("/v2/models/double/stats").json()["model_stats"][0]
        replies = zoo.raw_at_once(requests)
        found = [first_output(r) if form == "json" else np.frombuffer(r.content[-size:], np.float32) for r in replies]
        assert np.array_equal(found, [2 * each.ravel() for each in rows])
        assert len({reply.headers["x-request-id"] for reply in replies}) == 100
        after = zoo.get("/v2/models/double/stats").json()["model_stats"][0]
        assert after["inference_count"] - before["inference_count"] == 100 * height
        assert after["inference_stats"]["success"]["count"] - before["inference_stats"]["success"]["count"] == 100


def test_alike_requests_are_each_classified_by_their_own_scores(zoo):
    """The output is flat, with one score a row, so a merged one would be ranked across callers."""
    outputs = [{"name": "y", "parameters": {"classification": 1}}]
    requests = [{"inputs": [tensor([n] * 3 + [0] * 3, [2, 3])], "outputs": outputs} for n in range(1, 7)]
    alone = [first_output(zoo.post("/v2/models/sum-of-row/infer", json=each)) for each in requests]
    assert len({best for (best,) in alone}) == 6
    for _ in range(3):
        assert [first_output(reply) for reply in together(zoo, "sum-of-row", *requests)[0]] == alone


def test_a_backlog_of_alike_requests_is_answered_whole_and_then_holds_no_memory(bundled):
    """More work than one turn of the loop takes."""
    random, path = np.random.default_rng(0), "/v2/models/digits-cnn/infer"
    batches = random.integers(2, size=(40, 20 * 784)).tolist()
    bodies = [{"inputs": [tensor(batch, [20, 784], "pixels")]} for batch in batches]
    alone = [first_output(bundled.post(path, json=body)) for body in bodies]
    for _ in range(3):
        assert np.allclose([first_output(reply) for reply in bundled.at_once(path, bodies)], alone, atol=1e-5)
    assert bundled.metric("ranvier_buffered_bytes") == 0


def test_task_requests_that_arrive_together_keep_their_own_inputs_options_and_errors(bundled):
    bodies = [{"images": [encoded(digit(value))] * (1 + value % 3), "preview": value > 6} for value in range(10)]
    for spoiled in ([], [], [{"images": ["?"]}, {"images": ["?", encoded(digit(1))]}]):
        together = bundled.at_once("/v1/digits/classify", bodies[:5] + spoiled + bodies[5:])
        alone = [bundled.post("/v1/digits/classify", json=body) for body in bodies[:5] + spoiled + bodies[5:]]
        assert [(r.status_code, r.json()) for r in together] == [(r.status_code, r.json()) for r in alone]


def test_a_request_that_fails_in_the_model_fails_alone(zoo):
    replies, runs = together(zoo, "lookup", *(tensor([index], datatype="INT64") for index in (1, 2, 99, 4, -50, 6)))
    assert [first_output(replies[index]) for index in (0, 1, 3, 5)] == [[10], [20], [40], [60]]
    assert_refused(replies[2], 400, "99")
    assert_refused(replies[4], 400, "-50")
    assert 2 <= runs <= 4


def test_data_that_does_not_match_its_shape_reaches_no_neighbour(zoo):
    wrong = tensor([7, 7], [1, 3]), tensor([7] * 4, [1, 3]), tensor([7] * 3, [-1, 3]), tensor([7] * 3, [10**15, 3])
    replies, _ = together(zoo, "double", tensor([1, 1, 1]), *wrong, tensor([2, 2, 2]))
    assert [reply.status_code for reply in replies] == [200, 400, 400, 400, 400, 200]
    assert (first_output(replies[0]), first_output(replies[-1])) == ([2] * 3, [4] * 3)


def test_an_empty_dimension_cannot_hide_an_enormous_one(zoo):
    assert_refused(zoo.infer("mean-of-row", tensor([], [10**12, 0])), 400, "more than any request")
    assert_refused(zoo.infer("mean-of-row", tensor([], [10**9, 0])), 400, "more than any request")


def test_callers_that_want_different_outputs_each_get_theirs(zoo):
    inputs = [tensor([6, 6, 6]), tensor([2, 2, 2], name="other")]
    replies, _ = together(zoo, "pair", *({"inputs": inputs, "outputs": [{"name": n}]} for n in ("sum", "ratio") * 3))
    assert [first_output(reply) for reply in replies] == [[8] * 3, [3] * 3] * 3


def test_inputs_with_different_row_counts_are_not_mixed_up(zoo):
    requests = [
        {"inputs": [tensor([1] * 6, [2, 3]), tensor([10] * 3, name="other")]},
        {"inputs": [tensor([2] * 3), tensor([20] * 6, [2, 3], name="other")]},
    ]
    assert [first_output(reply) for reply in together(zoo, "pair", *requests)[0]] == [[11] * 6, [22] * 6]


def test_sequences_of_different_lengths_are_never_padded(zoo):
    replies, runs = together(zoo, "mean-of-row", *(tensor([length] * length) for length in (1, 5, 2, 5, 2, 1)))
    assert [first_output(reply) for reply in replies] == [[1], [5], [2], [5], [2], [1]]
    assert runs == 3


@pytest.mark.parametrize("model", ["centre", "running-sum", "flat", "quantised", "capped"])
def test_a_model_whose_rows_interact_answers_as_it_does_alone(zoo, model):
    requests = [tensor([0.1, 0.2, 0.3, 0.5, 0.7, 0.9], [2, 3]), tensor([3e6, -40, 9]), tensor([1, 2, 3])]
    replies, runs = together(zoo, model, *requests)
    assert [first_output(reply) for reply in replies] == [first_output(zoo.infer(model, each)) for each in requests]
    assert runs == 3


def test_a_large_request_to_such_a_model_is_not_split(zoo):
    assert first_output(zoo.infer("running-sum", tensor([1] * 150_000, [50_000, 3])))[-1] == 50_000


def test_long_sequences_are_merged_only_up_to_a_budget_of_words(bundled):
    """Sixty sequences of 120 words would fit the limit on rows, but not the processor's cache."""
    before = bundled.metric("ranvier_batch_rows_count", model="ner-transformer")
    replies = bundled.at_once("/v1/text/tag", [{"tokens": [["word"] * 120], "model": "ner-transformer"}] * 60)
    assert [len(reply.json()["results"][0]["tokens"]) for reply in replies] == [120] * 60
    assert 3 <= bundled.metric("ranvier_batch_rows_count", model="ner-transformer") - before < 60


def test_the_batch_limit_counts_rows(zoo):
    replies, runs = together(zoo, "double", *[tensor([1] * 120, [40, 3])] * 5)
    assert np.shape([first_output(reply) for reply in replies]) == (5, 120)
    assert runs == 5


@pytest.mark.parametrize(
    ("model", "verdict"),
    [
        ("double", "merging yes"),
        ("centre", "merging no: ReduceMean combines all the rows"),
        ("quantised", "merging no: DynamicQuantizeLinear quantises by the range of the whole batch"),
        ("fixed", "merging no: the first dimension of input 'x' is fixed at 1"),
    ],
)
def test_inspect_says_whether_and_why(zoo_folder, model, verdict):
    assert verdict in ranvier("inspect", zoo_folder / model).stdout
