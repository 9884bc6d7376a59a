"""gRPC calls, from gRPC's own library and frame by frame."""

import contextlib
import socket
import struct

import grpc
import h2.config
import h2.connection
import h2.events
import numpy as np
from tritonclient.grpc import service_pb2

INFER = "/inference.GRPCInferenceService/ModelInfer"
UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


def message(array, model="double", datatype="FP32", **fields):
    given = {"name": "x", "datatype": datatype, "shape": np.shape(array)}
    raw = np.asarray(array, {"FP32": "<f4", "INT64": "<i8"}[datatype]).tobytes()
    request = service_pb2.ModelInferRequest(model_name=model, inputs=[given], raw_input_contents=[raw], **fields)
    return request.SerializeToString()


def numbers(reply):
    return np.frombuffer(service_pb2.ModelInferResponse.FromString(reply).raw_output_contents[0], "<f4")


def framed(content, is_compressed=False):
    return struct.pack(">?I", is_compressed, len(content)) + content


def headers_for(path):
    return {":method": "POST", ":scheme": "http", ":path": path, ":authority": "a", "content-type": "application/grpc"}


@contextlib.contextmanager
def method(server, path=INFER, options=()):
    with grpc.insecure_channel(server.grpc, [*UNLIMITED, *options]) as channel:
        yield channel.unary_unary(path)


class Http2:
    """For what no gRPC library would send, and for what it would hide."""

    def __init__(self, server):
        host, port = server.grpc.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="latin-1"))
        self.h2.initiate_connection()
        self.events, self.is_closed = [], False
        self.wait_for(h2.events.RemoteSettingsChanged)

    def open(self, path=INFER, **headers):
        stream = self.h2.get_next_available_stream_id()
        own = {name.replace("_", "-"): value for name, value in headers.items()}
        self.h2.send_headers(stream, (headers_for(path) | own).items())
        return stream

    def call(self, data, path=INFER, **headers):
        self.h2.send_data(stream := self.open(path, **headers), data, end_stream=True)
        return stream

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def read(self):
        self.flush()
        received = self.socket.recv(1 << 16)
        self.is_closed = not received
        self.events += self.h2.receive_data(received)

    def wait_for(self, kind, stream=None):
        while not (found := self._of(kind, stream)):
            assert not self.is_closed, self.events[-3:]
            self.read()
        return found[0]

    def outcome(self, stream):
        """The reply's headers and trailers together, and its data."""
        self.wait_for(h2.events.StreamEnded, stream)
        heads = self._of(h2.events.ResponseReceived | h2.events.TrailersReceived, stream)
        data = b"".join(event.data for event in self._of(h2.events.DataReceived, stream))
        return {name: value for event in heads for name, value in event.headers}, data

    def _of(self, kind, stream):
        return [each for each in self.events if isinstance(each, kind) and (not stream or each.stream_id == stream)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
