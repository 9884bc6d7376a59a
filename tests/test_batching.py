"""An answer never depends on its neighbours."""

import numpy as np
import pytest

from support.servers import assert_refused, first_output, ranvier, tensor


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
    assert runs < 8


def test_a_request_that_fails_in_the_model_fails_alone(zoo):
    replies, runs = together(zoo, "lookup", *(tensor([index], datatype="INT64") for index in (1, 2, 99, 4, -50, 6)))
    assert [first_output(replies[index]) for index in (0, 1, 3, 5)] == [[10], [20], [40], [60]]
    assert_refused(replies[2], 400, "99")
    assert_refused(replies[4], 400, "-50")
    assert runs < 6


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
    assert 3 <= runs < 6


@pytest.mark.parametrize("model", ["centre", "running-sum", "flat", "quantised", "capped"])
def test_a_model_whose_rows_interact_answers_as_it_does_alone(zoo, model):
    requests = [tensor([0.1, 0.2, 0.3, 0.5, 0.7, 0.9], [2, 3]), tensor([3e6, -40, 9]), tensor([1, 2, 3])]
    replies, runs = together(zoo, model, *requests)
    assert [first_output(reply) for reply in replies] == [first_output(zoo.infer(model, each)) for each in requests]
    assert runs == 3


def test_a_large_request_to_such_a_model_is_not_split(zoo):
    assert first_output(zoo.infer("running-sum", tensor([1] * 150_000, [50_000, 3])))[-1] == 50_000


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
