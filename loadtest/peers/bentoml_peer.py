"""A plain BentoML service, with and without its batcher."""

import bentoml
import numpy as np
from common import MAX_BATCH, load


@bentoml.service(logging={"access": {"enabled": False}})
class Plain:
    def __init__(self) -> None:
        self.run = load("digits-mlp")

    @bentoml.api
    async def plain(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self.run(pixels.astype(np.float32)))

    @bentoml.api(batchable=True, max_batch_size=MAX_BATCH)
    async def batched(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self.run(pixels.astype(np.float32)))
