"""The real Triton server with its Python backend, the only one in the nvidia-pytriton wheel."""

import os
from typing import Any

import numpy as np
from common import MAX_BATCH, PORT, load
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

run = load("digits-mlp")


@batch
def infer(pixels: Any) -> dict[str, Any]:
    return {"probabilities": run(pixels)}


ports = {"http_port": PORT, "grpc_port": int(os.environ["GRPC_PORT"]), "metrics_port": int(os.environ["SPARE_PORT"])}
addresses = {f"{kind}_address": "127.0.0.1" for kind in ("http", "grpc", "metrics")}
with Triton(config=TritonConfig(**ports, **addresses)) as triton:
    for name, delay in (("plain", 0), ("batched", 1000)):
        triton.bind(
            name,
            infer,
            [Tensor(name="pixels", dtype=np.float32, shape=(784,))],
            [Tensor(name="probabilities", dtype=np.float32, shape=(10,))],
            config=ModelConfig(max_batch_size=4 * MAX_BATCH, batcher=DynamicBatcher(delay)),
        )
    triton.serve()
