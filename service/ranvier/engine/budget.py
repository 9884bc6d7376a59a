"""The one count of the memory that a worker holds for its callers, on every transport."""

from ranvier.errors import Unavailable


class MemoryBudget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.held = 0  # replies that are already made can take this past the limit

    def take(self, size: int) -> None:
        if self.held + size > self.limit:
            raise Unavailable("the server holds as many requests as its memory limit allows; try again shortly")
        self.held += size
