import numpy as np
import pytest

from ranvier.settings import gpu_count
from support.pictures import digit, encoded
from support.servers import Server

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not gpu_count(), reason="needs a GPU and the cuda extra")]

IMAGES = {"images": [encoded(digit(value)) for value in range(10)]}
TEXTS = {"texts": ["Maria Lopez left Microsoft.", "I saw a saw"]}


def test_cuda_answers_as_the_cpu_does():
    def confidences(server, model):
        if model.startswith("digits"):
            return [
                r["probabilities"]
                for r in server.post(f"/v1/digits/classify?model={model}", json=IMAGES).json()["results"]
            ]
        results = server.post(f"/v1/text/tag?model={model}", json=TEXTS).json()["results"]
        return [token["confidence"] for result in results for token in result["tokens"]]

    with Server(device="cpu") as cpu, Server(device="cuda") as cuda:
        assert cuda.metric("ranvier_model_loaded", provider="CUDAExecutionProvider") == cpu.metric(
            "ranvier_model_loaded"
        )
        for model in ("digits-cnn", "digits-mlp", "digits-rnn", "pos-rnn", "pos-transformer"):
            np.testing.assert_allclose(confidences(cuda, model), confidences(cpu, model), atol=0.03, err_msg=model)
