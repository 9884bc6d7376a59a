"""The one place that builds and runs ONNX Runtime sessions."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

import onnx

from ranvier.errors import BadInput, SetupError
from ranvier.runtime import edges
from ranvier.runtime.failures import failure_of, plain
from ranvier.runtime.signature import Array, Signature, Tensors

try:
    import onnxruntime
except ImportError as missing:
    raise SetupError('ONNX Runtime is missing: install Ranvier with its "cpu" or "cuda" extra') from missing

from ranvier.runtime.arena import Arena

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
WEIGHT_COPIES = 4  # that a session may hold besides what it runs in, once they are converted and packed
RELEASE_SECONDS = 3  # after a run; a small output that is still in use pins the large block that it lies in
_FATAL_ONLY = 4  # its errors reach us as exceptions, and its own log of them would quote users' data

onnxruntime.set_default_logger_severity(_FATAL_ONLY)


@dataclass(frozen=True)
class Hardware:
    provider: str = CPU
    threads: int = 1
    run_bytes: int | None = None  # the most memory that one run may take
    gpu: int = 0
    tf32: bool = False
    may_use_cpu: bool = False  # for a model that is quicker there
    why_not_cuda: str | None = None


class Session:
    def __init__(self, model: onnx.ModelProto, hardware: Hardware, *, optimise: bool = True) -> None:
        self.provider, self._hardware, self._optimise = hardware.provider, hardware, optimise
        self._arenas: list[Arena] = []
        self._has_run, self._release_until = False, 0.0
        self._edges = edges.Edges(model, guards_indices=hardware.provider == CUDA)
        self._session = self._build(self._edges.content(has_defaults_as_inputs=False))
        # Weights that are also inputs cannot be optimised, so they get a session only if a caller overrides one.
        self._overriding: Any = self._edges.content(has_defaults_as_inputs=True) if self._edges.defaults else None
        self._building = threading.Lock()
        self._edges.forget_model()
        arguments = (*self._session.get_inputs(), *self._session.get_outputs())
        is_numeric = all(each.type.startswith("tensor") and each.type != "tensor(string)" for each in arguments)
        self._binds = self.provider == CUDA and is_numeric

    def signature(self) -> Signature:
        return self._edges.signature(self._session.get_inputs(), self._session.get_outputs())

    def run(self, outputs: Sequence[str], inputs: Tensors, switch: Any = None) -> list[Array]:
        """Setting `terminate` on a `stop_switch()` ends the run early."""
        try:
            if self._edges.are_plain and not self._binds:
                results: list[Array] = self._session.run(outputs, inputs, switch)
                return results
            return self._run_adapted(outputs, inputs, switch)
        except BadInput:
            raise
        except Exception as error:
            raise failure_of(error, is_on_gpu=self.provider == CUDA) from None
        finally:
            self._has_run = True

    def release_memory(self) -> None:
        """Gives back what runs have left in the arena. Any thread may call it."""
        if self._has_run:
            self._has_run, self._release_until = False, monotonic() + RELEASE_SECONDS
        if monotonic() < self._release_until:
            for arena in self._arenas:
                arena.shrink()

    def _run_adapted(self, outputs: Sequence[str], inputs: Tensors, switch: Any) -> list[Array]:
        session = self._session if self._edges.defaults.keys().isdisjoint(inputs) else self._overriding_session()
        names, given = self._edges.fetched(outputs), self._edges.fed(inputs)
        if not self._binds:
            return self._edges.results(outputs, session.run(names, given, switch))
        binding = session.io_binding()
        for name, array in given.items():
            binding.bind_cpu_input(name, array)
        for name in names:
            binding.bind_output(name, "cpu")
        session.run_with_iobinding(binding, switch)
        return self._edges.results(outputs, binding.copy_outputs_to_cpu())

    def _overriding_session(self) -> Any:
        with self._building:
            if isinstance(self._overriding, bytes):
                self._overriding = self._build(self._overriding)
            return self._overriding

    def _build(self, content: bytes) -> Any:
        """From memory, because a mapped file that is later overwritten would change the answers."""
        hardware, options = self._hardware, onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = hardware.threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or sessions starve each other
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has ever met
        options.enable_cpu_mem_arena = False  # its own arena never returns what the largest request once took
        if not self._optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # cuDNN's default search is exhaustive, and is repeated for every new shape.
        cuda = {"device_id": hardware.gpu, "use_tf32": int(hardware.tf32), "cudnn_conv_algo_search": "HEURISTIC"}
        chosen = [(CUDA, cuda), CPU] if hardware.provider == CUDA else [CPU]

        def make() -> Any:
            return onnxruntime.InferenceSession(content, options, chosen, enable_fallback=False)

        try:
            if hardware.run_bytes:
                self._arenas.append(Arena(hardware.run_bytes + WEIGHT_COPIES * len(content), options, make))
            session = self._arenas[-1].session if hardware.run_bytes else make()
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise SetupError(plain(error)) from None
        session._model_bytes = None  # a whole copy, kept only for changing provider later
        if session.get_providers()[0] != hardware.provider:
            raise SetupError(f"ONNX Runtime could not load {hardware.provider}; check the driver, CUDA and cuDNN")
        return session


def load_cuda() -> None:
    if CUDA not in onnxruntime.get_available_providers():
        raise SetupError('this ONNX Runtime is a CPU build; the "cuda" extra installs the other')
    onnxruntime.preload_dlls()


def stop_switch() -> Any:
    return onnxruntime.RunOptions()
