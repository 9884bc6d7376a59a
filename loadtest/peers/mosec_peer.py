"""mosec, with and without batching; the benchmark uses whichever does better."""

from typing import Any

import numpy as np
from common import MAX_BATCH, from_json, from_raw, load, to_json
from mosec import Runtime, Server, Worker


class Json(Worker):
    def __init__(self) -> None:
        super().__init__()
        self.run = load("MLP")

    def deserialize(self, data: bytes) -> Any:
        return from_json(data)

    def serialize(self, data: Any) -> bytes:
        return to_json(data)

    def forward(self, data: Any) -> Any:
        if not isinstance(data, list):
            return self.run(data)
        return list(self.run(np.concatenate(data)).reshape(len(data), -1))  # the benchmark's requests are of one size


class Raw(Json):
    def deserialize(self, data: bytes) -> Any:
        return from_raw(data)

    def serialize(self, data: Any) -> bytes:
        return bytes(data.tobytes())


if __name__ == "__main__":
    server = Server()
    workers = {"/json": Json, "/raw": Raw}
    sizes = {"": 1, "-batched": MAX_BATCH // 2, "-batched-more": MAX_BATCH}
    server.register_runtime(
        {
            path + ending: [Runtime(worker, max_batch_size=size, max_wait_time=1)]
            for path, worker in workers.items()
            for ending, size in sizes.items()
        }
    )
    server.run()
