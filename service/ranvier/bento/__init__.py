"""The BentoML service: `bentoml serve ranvier.bento:Ranvier`, `bentoml.depends(Ranvier)`, and `ranvier serve`."""

from typing import Any

import bentoml
import numpy as np

from ranvier.api.methods.caller import MethodCaller
from ranvier.application import Application
from ranvier.bento.embedded import EmbeddedEngine
from ranvier.bento.hosting import RanvierService, check_before_workers_start
from ranvier.bento.methods import answer_of, with_task_methods
from ranvier.bento.packaging import ServingImage
from ranvier.settings import load_settings


@bentoml.service(
    service_class=RanvierService,
    metrics={"enabled": False},  # they are labelled by raw path, and so grow without bound
    logging={"access": {"enabled": False}},
    image=ServingImage(lock_python_packages=False),
)
@with_task_methods
class Ranvier:
    """Runs ONNX models. It has a method for each task, and `infer` for any model. Concurrent calls are merged."""

    caller: MethodCaller

    def __init__(self) -> None:
        self._application: Application | None = service.context.state.pop("application", None)
        self._embedded: EmbeddedEngine | None = None
        if not self._application:  # in another service, or in a script
            self._embedded = EmbeddedEngine(load_settings(), owner=self)
            self.caller = self._embedded.caller

    @bentoml.on_deployment
    @staticmethod
    def check() -> None:
        check_before_workers_start()

    @bentoml.on_startup
    async def start(self) -> None:
        if self._application:
            self.caller = MethodCaller(self._application.engine)
            await self._application.start()

    @bentoml.on_shutdown
    async def close(self) -> None:
        if self._application:
            await self._application.stop()
        if self._embedded:
            self._embedded.close()

    @bentoml.api
    async def infer(
        self, model: str, inputs: dict[str, np.ndarray], version: str | None = None
    ) -> dict[str, np.ndarray]:
        """Run any model on arrays or nested lists, by name. Gives all of its outputs."""
        outputs: dict[str, np.ndarray] = await answer_of(self.caller.infer, model, inputs, version)
        return outputs


service: Any = Ranvier  # the decorator has made it a RanvierService, which its annotation does not say
