"""Chooses between the CPU and CUDA."""

import numpy as np
import onnx

from ranvier.errors import RanvierError, SetupError
from ranvier.runtime.session import CPU, CUDA, Hardware, Session, load_cuda
from ranvier.settings import Settings, gpu_count

# cuDNN is loaded only when it is first needed, so nothing less than a convolution tests it.
_TRIAL = """<ir_version: 8, opset_import: ["": 17]> trial (float[1,1,4,4] x, float[1,1,3,3] w) => (float[1,1,2,2] y)
    { y = Conv(x, w) }"""


def choose_hardware(settings: Settings, worker: int = 0, run_bytes: int | None = None) -> Hardware:
    """Tries CUDA for real: ONNX Runtime lists providers that it cannot load, and then quietly uses the CPU."""
    threads, is_free = settings.threads_per_worker, settings.device == "auto"
    if settings.device == "cpu":
        return Hardware(CPU, threads, run_bytes)
    cuda = Hardware(CUDA, threads, run_bytes, worker % max(1, gpu_count()), settings.tf32, may_use_cpu=is_free)
    try:
        load_cuda()
        convolve(cuda)
    except RanvierError as reason:
        if not is_free:
            raise SetupError(f"cannot use CUDA: {reason}") from None
        return Hardware(CPU, threads, run_bytes, why_not_cuda=str(reason))
    return cuda


def convolve(hardware: Hardware) -> None:
    ones = {"x": np.ones((1, 1, 4, 4), np.float32), "w": np.ones((1, 1, 3, 3), np.float32)}
    (sums,) = Session(onnx.parser.parse_model(_TRIAL), hardware).run(["y"], ones)
    if not np.allclose(sums, 9):
        raise SetupError("a trial convolution gave a wrong answer")
