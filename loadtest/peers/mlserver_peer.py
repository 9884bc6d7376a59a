"""MLServer, with and without adaptive batching, and with no worker pool, which on one core only adds a hop."""

import asyncio
import os
import tempfile

import churn
import joblib
import uvloop
from common import MAX_BATCH, PORT, load
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse
from mlserver_sklearn import SKLearnModel


class Onnx(MLModel):
    async def load(self) -> bool:
        self.run = load("digits-mlp")
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        probabilities = self.run(NumpyCodec.decode_input(payload.inputs[0]))
        return InferenceResponse(
            model_name=self.name, outputs=[NumpyCodec.encode_output("probabilities", probabilities)]
        )


async def main() -> None:
    ports = {
        "http_port": PORT,
        "grpc_port": int(os.environ["GRPC_PORT"]),
        "metrics_port": int(os.environ["SPARE_PORT"]),
    }
    server = MLServer(Settings(host="127.0.0.1", debug=False, parallel_workers=0, gzip_enabled=False, **ports))
    batching = {"max_batch_size": MAX_BATCH // 2, "max_batch_time": 0.002}
    with tempfile.NamedTemporaryFile(suffix=".joblib") as file:
        joblib.dump(churn.trained(), file.name)
        native = {"implementation": SKLearnModel, "parameters": {"uri": file.name}}
        await server.start(
            [
                ModelSettings(name="churn-plain", **native),
                ModelSettings(name="churn-batched", **native, **batching),
                ModelSettings(name="plain", implementation=Onnx),
                ModelSettings(name="batched", implementation=Onnx, **batching),
            ]
        )


if __name__ == "__main__":
    uvloop.install()
    asyncio.run(main())
