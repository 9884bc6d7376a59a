"""Calls the model `double` with KServe's REST and gRPC clients, and prints what they returned."""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig


def request(*, binary):
    given = InferInput("x", [1, 3], "FP32")
    given.set_data_from_numpy(np.float32([[1, 2, 3]]), binary_data=binary)
    return InferRequest("double", [given])


async def main(url, address):
    rest, grpc = InferenceRESTClient(RESTConfig(protocol="v2")), InferenceGRPCClient(address)
    over_rest = [
        await rest.is_server_live(url),
        await rest.is_server_ready(url),
        await rest.is_model_ready(url, "double"),
    ]
    over_grpc = [await grpc.is_server_live(), await grpc.is_server_ready(), await grpc.is_model_ready("double")]
    for binary in (False, True):
        over_rest.append(
            (await rest.infer(url, request(binary=binary), model_name="double")).outputs[0].as_numpy().tolist()
        )
        over_grpc.append((await grpc.infer(request(binary=binary))).outputs[0].as_numpy().tolist())
    print(json.dumps([over_rest, over_grpc]))


asyncio.run(main(*sys.argv[1:]))
