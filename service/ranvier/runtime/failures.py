"""Says whose fault a failure of ONNX Runtime is. Its errors differ only in their words."""

import re

from ranvier.errors import BadInput, DeviceFault, DeviceLost, OutOfMemory, RanvierError

_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|(?:/|\b\w:\\)\S+\.(?:cc|cpp|cu|h):\d+ (?:[^()]*\(.*?\)(?: const)?(?: \[with.*?\])? )?"
    r"| ; (?:GPU|hostname|file|line|expr)=[^;]*?(?= ;|;|$)"
)
_NO_MEMORY = re.compile(
    r"Available memory of|Failed to allocate memory|bad_alloc|bad_array_new_length|out of memory|ALLOC_FAILED"
)
_DEVICE = re.compile(r"\b(?:CUDA|CUDNN|CUBLAS|CUFFT)\w* (?:failure|error)")
# After these, every later call in the process fails too: ECC errors, illegal addresses, failed launches and asserts.
_LOST = re.compile(
    r"CUDA failure (?:214|70[02]|71[04-9])\b|cudaError(?:Illegal|Launch[FT]|Assert|Misaligned|ECC)|EXECUTION_FAILED"
)


def failure_of(error: Exception, *, is_on_gpu: bool) -> RanvierError:
    message = str(error)[:2000]
    if isinstance(error, MemoryError) or _NO_MEMORY.search(message):
        return OutOfMemory("the model ran out of memory on this input; send less at a time, or raise max_run_bytes")
    if is_on_gpu and _DEVICE.search(message):
        kind = DeviceLost if _LOST.search(message) else DeviceFault
        return kind(f"the GPU failed: {plain(error)}")
    return BadInput(f"the model cannot run on this input: {plain(error)}")


def plain(error: Exception) -> str:
    """In one line, without ONNX Runtime's error codes, source positions and host name."""
    return " ".join(_NOISE.sub("", str(error)[:2000]).split())[:500]
