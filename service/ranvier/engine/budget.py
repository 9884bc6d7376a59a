"""The one count of the memory that a worker holds for its callers, on every transport."""

from ranvier.errors import TooLarge, Unavailable


class MemoryBudget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.held = 0  # replies that are already made can take this past the limit

    def take(self, size: int) -> None:
        if self.held + size > self.limit:
            raise Unavailable("the server holds as many requests as its memory limit allows; try again shortly")
        self.held += size

    def take_for_answers(self, size: int, answers: int, requests: int) -> None:
        """`answers` and `requests` are what the same calls hold already. Their own requests do not stand in the way."""
        if answers + size > self.limit:
            raise TooLarge(f"the answer would take over {self.limit:,} bytes, the memory limit; send less at a time")
        self.take(size - requests)
        self.held += requests
