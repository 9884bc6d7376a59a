"""Other projects' clients, unmodified."""

import json
import shutil
import subprocess
from pathlib import Path

import bentoml
import grpc
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

from support.graphs import ONNX_TYPES
from support.outside import CLIENTS
from support.pictures import digit, encoded, mnist_like
from support.servers import ADMIN

TEXTS = ["", "naïve 日本語 👩‍🚀", "nul\0inside\0", '"\\\n']


class Triton:
    def __init__(self, server, way):
        self.module = tritonclient.grpc if way == "grpc" else tritonclient.http
        self.client = self.module.InferenceServerClient(server.grpc if way == "grpc" else f"127.0.0.1:{server.port}")
        self.form = {"binary_data": False} if way == "json" else {}
        self.as_json = {"as_json": True} if way == "grpc" else {}

    def infer(self, model, inputs, outputs, classes=0, **options):
        given = []
        for name, (datatype, array) in inputs.items():
            given.append(self.module.InferInput(name, list(array.shape), datatype))
            given[-1].set_data_from_numpy(array, **self.form)
        wanted = [self.module.InferRequestedOutput(name, class_count=classes, **self.form) for name in outputs]
        result = self.client.infer(model, given, outputs=wanted, **options)
        return [result.as_numpy(name) for name in outputs]


@pytest.fixture(scope="module", params=["json", "binary", "grpc"])
def triton(request, zoo):
    triton = Triton(zoo, request.param)
    yield triton
    triton.client.close()


def as_text(array):
    return [each.decode() if isinstance(each, bytes) else each for each in array.ravel()]


def assert_echoed(triton, given):
    inputs = {f"in_{datatype}": (datatype, array) for datatype, array in given.items()}
    echoed = triton.infer("echo", inputs, [f"out_{datatype}" for datatype in given])
    for (datatype, array), back in zip(given.items(), echoed, strict=True):
        assert back.shape == array.shape
        assert as_text(back) == as_text(array), datatype


def test_the_extremes_of_all_13_types_come_back_exactly(triton):
    given = {"BOOL": np.array([[True, False]]), "BYTES": np.array([TEXTS], object)}
    for datatype in ONNX_TYPES.keys() - given.keys():
        dtype = np.dtype(triton_to_np_dtype(datatype))
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        given[datatype] = np.array(
            [[limits.min, limits.max, getattr(limits, "smallest_subnormal", limits.max - 2)]], dtype
        )
    assert_echoed(triton, given)


@settings(max_examples=15)
@given(st.data())
def test_any_tensor_comes_back_exactly(triton, data):
    def array_of(datatype):
        dtype = np.dtype(triton_to_np_dtype(datatype))
        finite = {"allow_nan": False, "allow_infinity": False} if dtype.kind == "f" else None
        return data.draw(arrays(dtype, (2, 2), elements=st.text(max_size=5) if datatype == "BYTES" else finite))

    assert_echoed(triton, {datatype: array_of(datatype) for datatype in ONNX_TYPES})


def test_health_metadata_config_and_statistics(triton):
    client, as_json = triton.client, triton.as_json
    assert (client.is_server_live(), client.is_server_ready(), client.is_model_ready("double", "1")) == (
        True,
        True,
        True,
    )
    assert (client.is_model_ready("broken"), client.is_model_ready("missing")) == (False, False)
    assert client.get_server_metadata(**as_json)["name"] == "ranvier"
    assert list(map(int, client.get_model_metadata("double", **as_json)["inputs"][0]["shape"])) == [-1, 3]
    config = client.get_model_config("double", **as_json)
    config = config.get("config", config)
    assert (config["max_batch_size"], config["input"][0]["data_type"]) == (64, "TYPE_FP32")

    def rows():
        return int(client.get_inference_statistics("double", **as_json)["model_stats"][0].get("inference_count", 0))

    before = rows()
    triton.infer("double", {"x": ("FP32", np.ones((5, 3), np.float32))}, ["y"])
    assert rows() == before + 5


def test_classification_names_the_best_classes(triton):
    (classes,) = triton.infer("double", {"x": ("FP32", np.float32([[1, 3, 2], [9, 0, 4]]))}, ["y"], classes=2)
    assert classes.shape == (2, 2)
    assert as_text(classes) == ["6.000000:1", "4.000000:2", "18.000000:0", "8.000000:2"]


def test_compressed_calls(triton):
    both = {"request_compression_algorithm": "gzip", "response_compression_algorithm": "gzip"}
    options = {"compression_algorithm": "gzip"} if triton.as_json else both
    assert (triton.infer("double", {"x": ("FP32", np.ones((500, 3), np.float32))}, ["y"], **options)[0] == 2).all()


def test_errors_reach_the_client_with_their_cause(triton):
    with pytest.raises(InferenceServerException, match=r"expected \[-1, 3\]"):
        triton.infer("double", {"x": ("FP32", np.ones((1, 4), np.float32))}, ["y"])
    with pytest.raises(InferenceServerException, match="deadline"):
        triton.infer("endless", {"x": ("INT64", np.array(10**12))}, ["y"], timeout=50_000)


def test_unload_and_load(triton):
    client, headers = triton.client, {name.lower(): value for name, value in ADMIN.items()}
    with pytest.raises(InferenceServerException, match="admin key"):
        client.unload_model("fixed")
    client.unload_model("fixed", headers=headers)
    index = client.get_model_repository_index(**triton.as_json)
    states = {entry["name"]: entry["state"] for entry in (index["models"] if triton.as_json else index)}
    assert (client.is_model_ready("fixed"), states["fixed"]) == (False, "UNAVAILABLE")
    client.load_model("fixed", headers=headers)
    assert client.is_model_ready("fixed")
    with pytest.raises(InferenceServerException, match="'config' is not supported"):
        client.load_model("fixed", headers=headers, config="{}")


def test_grpc_typed_contents_and_malformed_messages(zoo):
    def ask(**contents):
        given = {"name": "x", "datatype": "FP32", "shape": [1, 3], "contents": contents}
        return stub.ModelInfer(service_pb2.ModelInferRequest(model_name="double", id="7", inputs=[given]))

    with grpc.insecure_channel(zoo.grpc) as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        reply = ask(fp32_contents=[1, 2, 3])
        assert (reply.id, np.frombuffer(reply.raw_output_contents[0], "<f4").tolist()) == ("7", [2, 4, 6])
        garbled = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        for call in (lambda: ask(fp32_contents=[1]), lambda: garbled(b"\xff\xff\xff")):
            with pytest.raises(grpc.RpcError) as failure:
                call()
            assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_many_grpc_calls_at_once_each_get_their_own_answer(zoo):
    def request(value):
        given = {"name": "x", "datatype": "FP32", "shape": [1, 3], "contents": {"fp32_contents": [value] * 3}}
        return service_pb2.ModelInferRequest(model_name="double", inputs=[given])

    before = zoo.metric("ranvier_batch_rows_count", model="double")
    with grpc.insecure_channel(zoo.grpc) as channel:
        calls = [service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer.future(request(n)) for n in range(500)]
        assert [np.frombuffer(call.result().raw_output_contents[0], "<f4")[0] for call in calls] == list(
            range(0, 1000, 2)
        )
    assert 500 / 64 <= zoo.metric("ranvier_batch_rows_count", model="double") - before < 500


def test_kserve(zoo, need):
    need((CLIENTS / "python").exists(), "`make clients`")
    script = Path(__file__).parent / "support" / "kserve_client.py"
    printed = subprocess.run(
        [CLIENTS / "python", script, zoo.url, zoo.grpc], capture_output=True, text=True, timeout=120
    )
    assert printed.returncode == 0, printed.stderr[-2000:]
    assert json.loads(printed.stdout) == [[True, True, True, [[2, 4, 6]], [[2, 4, 6]]]] * 2


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_perf_analyzer(zoo, protocol, need, tmp_path):
    need(program := shutil.which("perf_analyzer", path=CLIENTS), "`make clients`")
    address = zoo.grpc if protocol == "grpc" else f"127.0.0.1:{zoo.port}"
    before = zoo.metric("ranvier_batch_rows_sum", model="double")
    command = [program, "-m", "double", "-i", protocol, "-u", address, "-b", "4", "--request-count", "50"]
    libraries = {"LD_LIBRARY_PATH": str(next(CLIENTS.parent.rglob("cuda_runtime/lib")))}  # it links to CUDA, unused
    printed = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path, env=libraries)
    assert printed.returncode == 0, printed.stdout + printed.stderr
    assert zoo.metric("ranvier_batch_rows_sum", model="double") == before + 200


def test_bentoml_s_client(bundled):
    with bentoml.SyncHTTPClient(bundled.url) as client:
        assert [r["digit"] for r in client.classify([encoded(digit(7)), mnist_like(2).tolist()])["results"]] == [7, 2]
        assert len(client.reconstruct([encoded(digit(7))])["results"][0]["pixels"]) == 28
        assert client.tag(["Dogs bark"], model="pos-rnn")["results"][0]["tokens"][0]["tag"] == "NOUN"
        with pytest.raises(bentoml.exceptions.BentoMLException, match="fetches no URL"):
            client.classify([f"{bundled.url}/7.png"])
