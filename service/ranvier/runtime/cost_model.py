"""What a model's own runs have shown of its speed."""

INLINE_SECONDS = 0.005  # a shorter run stays on the loop, since the hop to a thread would cost a good part of it
MOST_GROWTH = 2.0  # past a size that was quick, since cost may be quadratic
SMOOTHING = 0.2  # the latest run's weight in the average


class CostModel:
    def __init__(self) -> None:
        self.request_seconds = 0.0
        self.inline_elements = 0.0  # the largest input that runs quickly enough to stay on the loop

    def learn(self, requests: int, elements: int, processor_seconds: float, seconds: float) -> None:
        if processor_seconds > INLINE_SECONDS:
            self.inline_elements = min(self.inline_elements, elements * INLINE_SECONDS / processor_seconds)
        elif elements * MOST_GROWTH > self.inline_elements:
            growth = INLINE_SECONDS / max(processor_seconds, INLINE_SECONDS / MOST_GROWTH)
            self.inline_elements = max(self.inline_elements, elements * growth)
        self.request_seconds += SMOOTHING * (seconds / requests - self.request_seconds)
