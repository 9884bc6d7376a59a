"""The one place that builds and runs ONNX Runtime sessions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from ranvier.errors import BadInput, SetupError
from ranvier.runtime.signature import ANY_SIZE, DATATYPES, Array, Signature, Tensors, TensorSpec
from ranvier.settings import Settings, gpu_count

try:
    import onnxruntime
except ImportError as missing:
    raise SetupError('ONNX Runtime is missing: install Ranvier with its "cpu" or "cuda" extra') from missing

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_FATAL_ONLY = 4  # its errors reach us as exceptions, and its own log of them would quote users' data
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(?:cc|h):\d+ (?:[^()]*\(.*?\)(?: const)?(?: \[with.*?\])? )?"
)

onnxruntime.set_default_logger_severity(_FATAL_ONLY)


@dataclass(frozen=True)
class Hardware:
    provider: str = CPU
    threads: int = 1
    gpu: int = 0
    tf32: bool = False
    why_not_cuda: str | None = None


def choose_hardware(settings: Settings, worker: int = 0) -> Hardware:
    """Tries CUDA for real: ONNX Runtime lists providers that it cannot load, and then quietly uses the CPU."""
    threads = settings.threads_per_worker
    if settings.device == "cpu":
        return Hardware(CPU, threads)
    cuda = Hardware(CUDA, threads, worker % max(1, gpu_count()), settings.tf32)
    try:
        if CUDA not in onnxruntime.get_available_providers():
            raise SetupError('this ONNX Runtime is a CPU build; the "cuda" extra installs the other')
        onnxruntime.preload_dlls()
        trial = '<ir_version: 8, opset_import: ["": 17]> trial (float[1] x) => (float[1] y) { y = Relu(x) }'
        Session(onnx.parser.parse_model(trial), cuda)
    except SetupError as reason:
        if settings.device == "cuda":
            raise SetupError(f"cannot use CUDA: {reason}") from None
        return Hardware(CPU, threads, why_not_cuda=str(reason))
    return cuda


class Session:
    def __init__(self, graph: onnx.ModelProto, hardware: Hardware, *, optimise: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = hardware.threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or sessions starve each other
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has ever met
        options.enable_cpu_mem_arena = False  # an arena never returns what the largest request once took
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        cuda = (CUDA, {"device_id": hardware.gpu, "use_tf32": int(hardware.tf32)})
        providers = [cuda, CPU] if hardware.provider == CUDA else [CPU]
        try:
            # From memory, because a mapped file that is later overwritten would change the answers.
            self._session = onnxruntime.InferenceSession(
                graph.SerializeToString(), options, providers, enable_fallback=False
            )
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise SetupError(_plain(error)) from None
        self._session._model_bytes = None  # a whole copy, kept only for changing provider later
        self.provider: str = self._session.get_providers()[0]
        if self.provider != hardware.provider:
            raise SetupError(f"ONNX Runtime could not load {hardware.provider}; check the driver, CUDA and cuDNN")
        declared = {value.name: value.type for value in (*graph.graph.input, *graph.graph.output)}
        self._ranked = {name for name, kind in declared.items() if kind.tensor_type.HasField("shape")}
        arguments = (*self._session.get_inputs(), *self._session.get_outputs())
        self._binds = self.provider == CUDA and all(argument.type != "tensor(string)" for argument in arguments)

    def signature(self) -> Signature:
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        return Signature({x.name: self._spec(x) for x in inputs}, {y.name: self._spec(y) for y in outputs})

    def run(self, outputs: Sequence[str], inputs: Tensors, switch: Any = None) -> list[Array]:
        """Setting `terminate` on a `stop_switch()` ends the run early."""
        results: list[Array]
        try:
            if self._binds:
                return self._run_bound(outputs, inputs, switch)
            results = self._session.run(outputs, inputs, switch)
        except Exception as error:
            raise BadInput(f"the model cannot run on this input: {_plain(error)}") from None
        return results

    def _run_bound(self, outputs: Sequence[str], inputs: Tensors, switch: Any) -> list[Array]:
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for name in outputs:
            binding.bind_output(name, "cpu")
        self._session.run_with_iobinding(binding, switch)
        results: list[Array] = binding.copy_outputs_to_cpu()
        return results

    def _spec(self, argument: Any) -> TensorSpec:
        element = argument.type.removeprefix("tensor(").removesuffix(")").upper()
        is_tensor = element in onnx.TensorProto.DataType.keys()  # noqa: SIM118 - not a dict
        dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(element)) if is_tensor else None
        if dtype not in DATATYPES:
            raise SetupError(f"'{argument.name}' is a {argument.type}, which the Open Inference Protocol cannot carry")
        shape = tuple(size if isinstance(size, int) and size >= 0 else ANY_SIZE for size in argument.shape)
        return TensorSpec(argument.name, DATATYPES[dtype], shape if shape or argument.name in self._ranked else None)


def stop_switch() -> Any:
    return onnxruntime.RunOptions()


def _plain(error: Exception) -> str:
    """Without ONNX Runtime's error codes and source positions, in one line."""
    return " ".join(_NOISE.sub("", str(error)[:2000]).split())[:500]
