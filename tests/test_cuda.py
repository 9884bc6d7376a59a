"""CUDA itself where there is a GPU, and elsewhere the parts that make up for its habits."""

import numpy as np
import onnxruntime
import pytest

from ranvier.errors import BadInput, DeviceFault, DeviceLost, OutOfMemory
from ranvier.runtime.edges import guard_indices
from ranvier.runtime.failures import failure_of
from ranvier.settings import gpu_count
from support import graphs
from support.pictures import digit, encoded
from support.servers import Server, assert_refused, tensor

IMAGES = {"images": [encoded(digit(value)) for value in range(10)]}
TEXTS = {"texts": ["Maria Lopez left Microsoft.", "I saw a saw"]}


PLACE = "; GPU=0 ; hostname=node-7 ; file=/onnxruntime_src/core/cuda_call.cc ; line=123 ; expr=cudaMalloc(&p, size); "


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        (f"CUDA failure 700: an illegal memory access was encountered {PLACE}", DeviceLost),
        (f"CUDNN failure 4000: CUDNN_STATUS_INTERNAL_ERROR {PLACE}", DeviceFault),
        (f"CUDA failure 2: out of memory {PLACE}", OutOfMemory),
        ("/src/core/gather.cc:5 Status Run(int) indices element out of data bounds", BadInput),
    ],
)
def test_a_failure_is_told_by_its_words_and_names_no_host_or_file(message, kind):
    failure = failure_of(RuntimeError(f"[ONNXRuntimeError] : 1 : FAIL : {message}"), is_on_gpu=True)
    assert type(failure) is kind
    assert not any(secret in str(failure) for secret in ("node-7", ".cc", "/"))


def test_indices_out_of_range_are_counted_as_the_cpu_would_refuse_them():
    model = graphs.graph("(int64[N] x) => (float[N] y)", "y = Gather(table, x)", table=np.ones(10, np.float32))
    guards = guard_indices(model.graph)
    del model.graph.node[0], model.graph.output[0]  # on the CPU the Gather itself would refuse them first
    session = onnxruntime.InferenceSession(model.SerializeToString())
    counts = [session.run(guards, {"x": np.array([index, 0])})[0] for index in (-11, -10, 9, 10, 2**62)]
    assert counts == [1, 0, 0, 1, 1]


@pytest.mark.gpu
@pytest.mark.skipif(not gpu_count(), reason="needs a GPU and the cuda extra")
def test_cuda_refuses_an_index_out_of_range(zoo_folder):
    with Server(models=zoo_folder / "lookup", device="cuda") as server:
        assert_refused(server.infer("lookup", tensor([10], datatype="INT64")), 400, "out of range")


@pytest.mark.gpu
@pytest.mark.skipif(not gpu_count(), reason="needs a GPU and the cuda extra")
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
