"""What a model's own runs have shown of its speed."""

from collections.abc import Hashable

INLINE_SECONDS = 0.005  # a shorter run stays on the loop, since the hop to a thread would cost a good part of it
MOST_GROWTH = 2.0  # past a size that was quick, since cost may be quadratic
MOST_CLASSES = 1024  # of sizes; past this, all are learned again
SMOOTHING = 0.2  # the latest run's weight in the average


class CostModel:
    def __init__(self) -> None:
        self.request_seconds = 0.0
        # By size class, the largest input that runs quickly enough to stay on the loop. A new class has none.
        self.inline_elements: dict[Hashable, float] = {}

    def is_quick(self, size_class: Hashable, elements: int) -> bool:
        return elements <= self.inline_elements.get(size_class, -1)

    def learn(
        self, size_class: Hashable, requests: int, elements: int, processor_seconds: float, seconds: float
    ) -> None:
        self.request_seconds += SMOOTHING * (seconds / requests - self.request_seconds)
        quick = self.inline_elements.get(size_class, 0)
        if processor_seconds > INLINE_SECONDS:
            quick = min(quick, elements * INLINE_SECONDS / processor_seconds)
        elif elements * MOST_GROWTH > quick:
            quick = max(quick, elements * INLINE_SECONDS / max(processor_seconds, INLINE_SECONDS / MOST_GROWTH))
        if len(self.inline_elements) > MOST_CLASSES:
            self.inline_elements.clear()
        if size_class is not None:
            self.inline_elements[size_class] = quick
