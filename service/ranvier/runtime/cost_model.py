"""What a model's own runs have shown of its speed, and so how much work it may be given."""

from typing import NamedTuple

INLINE_SECONDS = 0.005  # a shorter run stays on the loop, since the hop to a thread would cost a good part of it
OUTPUTS_AT_ONCE = 100_000  # elements, which take about as long to write as JSON
SLACK = 1.5  # for rows that were counted out by `rows_at_once`, and prove wider than the last


class Size(NamedTuple):
    jobs: int
    rows: int
    elements: int  # of the inputs
    outputs: int  # elements


class CostModel:
    def __init__(self) -> None:
        self.job_seconds = 0.0
        self.inline_elements = 0.0  # the largest input that runs quickly enough
        self.rows_at_once = 0  # of the latest kind, that can be both run and answered on the loop
        self._elements_at_once = 0.0

    def allows_at_once(self, elements: int) -> bool:
        return elements <= SLACK * self._elements_at_once

    def learn(self, size: Size, processor_seconds: float, seconds: float) -> None:
        """Sizes go by processor time, so that being descheduled does not make the model look slow."""
        growth = min(2.0, INLINE_SECONDS / (processor_seconds + 1e-9))  # at most doubled: cost may be quadratic
        self.inline_elements = (max if growth > 1 else min)(self.inline_elements, size.elements * growth)
        self._elements_at_once = min(self.inline_elements, size.elements * OUTPUTS_AT_ONCE / (size.outputs or 1))
        self.rows_at_once = int(self._elements_at_once * size.rows / (size.elements or 1))
        self.job_seconds += 0.2 * (seconds / size.jobs - self.job_seconds)
