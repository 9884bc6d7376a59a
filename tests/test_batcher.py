"""The batcher by itself, with a real model: whatever arrives, each job gets what it would get alone."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranvier.errors import BadInput
from ranvier.runtime.batcher import Batcher, Limits
from ranvier.runtime.model import ModelFiles, load_model
from ranvier.runtime.session import Hardware
from ranvier.runtime.turn import Turn
from support import graphs

TABLE = np.arange(1000, dtype=np.float32) * 10
OUT_OF_RANGE = 5000


class Ask(NamedTuple):
    rows: int
    width: int
    outputs: tuple[str, ...]
    fate: str
    turns_before: int


ASKS = st.builds(
    Ask,
    st.integers(1, 20),
    st.integers(1, 2),
    st.sampled_from([("y",), ("same",), ("same", "y")]),
    st.sampled_from(["good", "good", "good", "bad", "gone"]),
    st.sampled_from([0, 0, 0, 1, 3]),
)


class Owner:
    size = 1
    queue_seconds = run_seconds = 0.0

    def __init__(self, number, ask):
        self.ask, self.outcomes = ask, []
        self.ids = (np.arange(ask.rows * ask.width) + 40 * number).reshape(ask.rows, ask.width)
        if ask.fate == "bad":
            self.ids[-1] = OUT_OF_RANGE

    def is_gone(self):
        return bool(self.outcomes) or self.ask.fate == "gone"

    def fail(self, error):
        if not self.is_gone():
            self.outcomes.append(error)

    def watch_deadline(self):
        pass


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    signature, body = "(int64[N,L] x) => (float[N,L] y, int64[N,L] same)", "y = Gather(table, x) same = Identity(x)"
    folder = graphs.save(graphs.graph(signature, body, table=TABLE), tmp_path_factory.mktemp("batcher"), "lookup")
    return load_model(ModelFiles("lookup", 1, folder / "model.onnx"), Hardware())


def run(model, asks, most_rows):
    """The owners once all are answered, and the rows of each run."""
    owners, runs = [Owner(number, ask) for number, ask in enumerate(asks)], []

    async def submit_all(threads):
        limits = Limits(most_rows, True, math.inf, 1000, 60)
        batcher = Batcher(model, limits, Turn(), threads, lambda rows, seconds: runs.append(rows))
        for owner in owners:
            for _ in range(owner.ask.turns_before):
                await asyncio.sleep(0)
            batcher.submit({"x": owner.ids}, owner.ask.outputs, owner, owner.outcomes.append)
        async with asyncio.timeout(30):
            while batcher.waiting or not all(owner.is_gone() for owner in owners):
                await asyncio.sleep(0.001)

    with ThreadPoolExecutor(1) as threads:
        asyncio.run(submit_all(threads))
    return owners, runs


@given(st.lists(ASKS, min_size=1, max_size=20), st.integers(1, 40), st.booleans())
def test_each_job_gets_its_own_outcome_once_and_no_run_is_over_the_limit(model, asks, most_rows, pads_batches):
    owners, runs = run(replace(model, pads_batches=pads_batches), asks, most_rows)
    for owner in owners:
        assert len(owner.outcomes) == (owner.ask.fate != "gone")
        if owner.ask.fate == "bad":
            assert isinstance(owner.outcomes[0], BadInput)
        elif owner.ask.fate == "good":
            expected = {"y": TABLE[owner.ids], "same": owner.ids}
            assert [a.tolist() for a in owner.outcomes[0]] == [expected[name].tolist() for name in owner.ask.outputs]
    assert max(runs, default=0) <= most_rows
    good, bad = (sum(ask.rows for ask in asks if ask.fate == fate) for fate in ("good", "bad"))
    assert good <= sum(runs) <= good + bad  # the sound parts of a bad job may have run


@given(st.lists(ASKS, min_size=1, max_size=20), st.integers(20, 60))
def test_jobs_of_one_turn_fill_their_runs(model, asks, most_rows):
    asks = [ask._replace(width=1, fate="good", turns_before=0) for ask in asks]
    _, runs = run(model, asks, most_rows)
    assert sum(runs) == sum(ask.rows for ask in asks)
    assert all(one + following > most_rows >= one for one, following in pairwise(runs))
