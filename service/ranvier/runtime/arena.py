"""A limit on what one session may allocate, which ONNX Runtime offers only through its memory arenas."""

import threading
from collections.abc import Callable
from typing import Any

import onnx
import onnxruntime

_AS_REQUESTED = 1  # an arena otherwise grows by doubling
_EMPTY_MODEL = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> e () => (float y) <float y = {0}> {}')
_registering = threading.Lock()


class Arena:
    def __init__(self, limit: int, options: Any, make_session: Callable[[], Any]) -> None:
        """A session takes the arena that was registered last, so each can have its own."""
        kind, memory = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
        settings = onnxruntime.OrtArenaCfg({"max_mem": limit, "arena_extend_strategy": _AS_REQUESTED})
        plain = onnxruntime.SessionOptions()
        plain.intra_op_num_threads = 1
        for each in (options, plain):
            each.add_session_config_entry("session.use_env_allocators", "1")
            each.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        with _registering:
            onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", kind, 0, memory), settings)
            self.session = make_session()
            self._empty = onnxruntime.InferenceSession(
                _EMPTY_MODEL.SerializeToString(), plain, ["CPUExecutionProvider"]
            )
        self._shrinking = onnxruntime.RunOptions()
        self._shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")

    def shrink(self) -> None:
        """Gives back what is not in use. Only a run can ask for that, so an empty model shares the arena."""
        self._empty.run(None, {}, self._shrinking)
