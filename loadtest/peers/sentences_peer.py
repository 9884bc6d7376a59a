"""sentence-transformers in a BentoML service with adaptive batching.

The library sorts a batch by length, and runs it in parts of `batch_size`.
"""

import os

import bentoml
import numpy as np
from sentence_transformers import SentenceTransformer

batched = bentoml.api(batchable=True, max_batch_size=64)


@bentoml.service(logging={"access": {"enabled": False}})
class Sentences:
    def __init__(self) -> None:
        self.model = SentenceTransformer(os.environ["HUB_ID"], device=os.environ["DEVICE"])

    @batched
    def by_8(self, texts: list[str]) -> np.ndarray:
        return self.model.encode(texts, batch_size=8)

    @batched
    def by_32(self, texts: list[str]) -> np.ndarray:
        return self.model.encode(texts, batch_size=32)
