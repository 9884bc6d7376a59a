"""One gRPC connection. libnghttp2 does all of HTTP/2, with its limits on floods; only this file knows its binding."""

import socket
import struct
from contextlib import suppress
from typing import Any

import ngh2
from msgspec import Struct

from ranvier.api.grpc.call import GrpcCall, Headers
from ranvier.api.grpc.router import GrpcRouter, Method
from ranvier.errors import BadInput, RanvierError
from ranvier.transport.connection import Connection, Connections, has_progressed

MOST_STREAMS = 1024  # at once on a connection; clients queue the rest
STREAM_WINDOW, CONNECTION_WINDOW = 1 << 20, 1 << 24  # bytes that may be on their way; the memory budget is the limit
LARGEST_FRAME = 1 << 18
LONGEST_KEPT_HEADER = 128
LONGEST_TRACE_STATE = 512  # bytes, which is what the standard asks to have passed on
RESETS = 4 * MOST_STREAMS, MOST_STREAMS  # in a burst and each second: a client resets each call that it gives up on

_PREFIX = struct.Struct(">?I")  # of a message: whether it is compressed, and its length
_REPLY_HEADERS = (
    (b":status", b"200"),
    (b"content-type", b"application/grpc"),
    (b"grpc-accept-encoding", b"identity,deflate,gzip"),
)
_OK = ((b"grpc-status", b"0"),)


class _Stream(Struct, gc=False):
    call: GrpcCall
    method: Method
    coding: bytes | None
    unread: bytes | bytearray = b""  # the start of a message
    is_ended: bool = False  # the caller has sent all that it will
    is_submitted: bool = False
    is_replying: bool = False  # the reply's headers are sent
    quiet_seconds: float = 0
    progress: int = 0  # the size of `unread` when it last counted as progress


class GrpcConnection(Connection):
    def __init__(self, connections: Connections, router: GrpcRouter) -> None:
        super().__init__(connections)
        self._router, self._tracker = router, self.engine.tracker
        limits = ngh2.Configuration(
            stream_reset_rate_limit=RESETS, max_inbound_header_list_size=self.settings.max_header_bytes
        )
        self._http2 = ngh2.Connection(ngh2.Role.SERVER, limits)
        self._streams: dict[int, _Stream] = {}  # that are still to be answered
        self._to_reset: list[int] = []  # streams that were refused while their callers were sending
        self._is_flush_due = self._has_spoken = self._has_said_goodbye = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # Channels may stay idle for days, so it is the kernel that finds those whose other end has vanished.
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        settings = {
            ngh2.Setting.MAX_CONCURRENT_STREAMS: MOST_STREAMS,
            ngh2.Setting.INITIAL_WINDOW_SIZE: STREAM_WINDOW,
            ngh2.Setting.MAX_FRAME_SIZE: LARGEST_FRAME,
            ngh2.Setting.MAX_HEADER_LIST_SIZE: self.settings.max_header_bytes,
        }
        self._http2.initiate_connection(settings)
        self._http2.set_local_window_size(CONNECTION_WINDOW)
        self._flush()

    def data_received(self, data: bytes) -> None:
        try:
            self._http2.receive_data(data)
        except ngh2.NGH2Error:  # a flood, or no HTTP/2 at all
            self.transport.abort()
            return
        for event in self._http2.events():
            kind: Any = type(event)
            if kind is ngh2.DataReceived:
                self._receive(event.stream_id, event.data, event.end_stream)  # type: ignore[attr-defined]
            elif kind is ngh2.RequestReceived:
                self._open(event.stream_id, dict(event.headers), event.end_stream)  # type: ignore[attr-defined]
            elif kind is ngh2.StreamClosed:
                if stream := self._streams.pop(event.stream_id, None):  # type: ignore[attr-defined]
                    stream.call.abandon()
            elif kind is ngh2.TrailersReceived:
                self._receive(event.stream_id, b"", True)  # type: ignore[attr-defined]
            elif kind is ngh2.SettingsReceived:
                self._has_spoken = True
        self._flush_soon()

    def _open(self, number: int, headers: dict[bytes, bytes], is_ended: bool) -> None:
        if not headers.get(b"content-type", b"").startswith(b"application/grpc"):
            with suppress(ngh2.NGH2Error):
                self._http2.send_response(number, [(b":status", b"415")], end_stream=True)
            return
        call = self._new_call(number, headers)
        try:
            method = self._router.screen(call, headers)
        except RanvierError as error:
            call.fail(error)
            return
        coding = headers.get(b"grpc-encoding")
        self._streams[number] = _Stream(call, method, coding and coding[:LONGEST_KEPT_HEADER])
        if is_ended:
            self._receive(number, b"", is_ended)

    def _new_call(self, number: int, headers: dict[bytes, bytes]) -> GrpcCall:
        tracker, trace = self._tracker, headers.get(b"traceparent", b"")[:LONGEST_KEPT_HEADER]
        own_id = tracker.request_id(headers.get(b"x-request-id"))
        state = headers.get(b"tracestate", b"")[:LONGEST_TRACE_STATE] if trace else b""
        return GrpcCall(self, number, trace, state, tracker=tracker, request_id=own_id, status="OK")

    def _receive(self, number: int, data: bytes, is_ended: bool) -> None:
        if (stream := self._streams.get(number)) is None:
            return
        stream.is_ended = is_ended
        try:
            stream.call.hold(len(data))
            if not stream.unread:
                stream.unread = data
            elif isinstance(stream.unread, bytes):
                stream.unread = bytearray(stream.unread) + data
            else:
                stream.unread += data
            self._submit_next(stream)
        except RanvierError as error:
            stream.call.fail(error)

    def _submit_next(self, stream: _Stream) -> None:
        """Hands on the stream's next message, if that is whole and the one before it is answered."""
        unread, call = stream.unread, stream.call
        if stream.is_submitted:
            if unread and not stream.method.is_streaming:
                raise BadInput("this method takes one message")
            return
        if len(unread) >= _PREFIX.size:
            is_compressed, length = _PREFIX.unpack_from(unread)
            if length > self.settings.max_body_bytes:
                raise self.too_large()
            if len(unread) >= (end := _PREFIX.size + length):
                call.body, stream.unread = bytes(memoryview(unread)[_PREFIX.size : end]), unread[end:]
                if is_compressed:
                    call.body_coding = stream.coding or b"none"
                stream.is_submitted = True
                self._router.submit(stream.method, call)
                if stream.unread:
                    self._submit_next(stream)
                return
        if stream.is_ended:
            if unread or not stream.is_replying:
                raise BadInput("the call ended before its message did")
            self._end(call.stream, _OK)

    def write_reply(self, call: GrpcCall, message: bytes) -> None:
        number, http2, coding = call.stream, self._http2, call.reply_coding
        stream = self._streams[number]
        try:
            if not stream.is_replying:
                stream.is_replying = True
                http2.send_response(number, (*_REPLY_HEADERS, (b"grpc-encoding", coding)) if coding else _REPLY_HEADERS)
            http2.send_data(number, _PREFIX.pack(bool(coding), len(message)) + message)
        except ngh2.NGH2Error:
            pass  # the stream or the connection has just closed
        if stream.method.is_streaming:
            self._go_on(stream)
        else:
            self._end(number, _OK)

    def _go_on(self, stream: _Stream) -> None:
        """A stream that takes many messages has a new call for each."""
        route, number = stream.call.route, stream.call.stream
        stream.call, stream.is_submitted = self._new_call(number, {}), False
        stream.progress, stream.quiet_seconds = 0, 0
        stream.call.route, (unread, stream.unread) = route, (bytes(stream.unread), b"")
        self._receive(number, unread, stream.is_ended)
        self._flush_soon()

    def write_error(self, call: GrpcCall, trailers: Headers) -> None:
        self._end(call.stream, trailers)

    def _end(self, number: int, trailers: Headers) -> None:
        stream = self._streams.pop(number, None)
        try:
            if stream and stream.is_replying:
                self._http2.send_trailers(number, trailers)
            else:
                self._http2.send_response(number, (*_REPLY_HEADERS, *trailers), end_stream=True)
                if not (stream and stream.is_ended):
                    self._to_reset.append(number)
        except ngh2.NGH2Error:
            pass  # the stream or the connection has just closed
        self._flush_soon()

    def _flush_soon(self) -> None:
        if not self._is_flush_due:
            self._is_flush_due = True
            self.engine.turn.at_end(self._flush)

    def _flush(self) -> None:
        self._is_flush_due, http2 = False, self._http2
        if self.transport.is_closing():
            return
        try:
            data = http2.data_to_send()
            while self._to_reset:  # only now, or a reset would overtake the refusal that explains it
                with suppress(ngh2.StreamProtocolError):
                    http2.reset_stream(self._to_reset.pop(), ngh2.ErrorCode.NO_ERROR)
            data += http2.data_to_send()
        except ngh2.NGH2Error:
            self.transport.abort()
            return
        if data:
            self.transport.write(data)
        self.count_unsent(
            http2.queued_body_size() + (self.transport.get_write_buffer_size() if self.is_write_paused else 0)
        )
        if not (http2.want_read or http2.want_write):
            self.transport.close()

    def unsent_bytes(self) -> int:
        return super().unsent_bytes() + self._http2.queued_body_size()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.transport.pause_reading()  # or a caller that reads nothing could go on asking

    def resume_writing(self) -> None:
        super().resume_writing()
        self.transport.resume_reading()

    def check_progress(self, seconds: float) -> None:
        patience = self.settings.stall_seconds
        if not self._has_spoken and self.quiet_seconds > patience:
            self.transport.close()
        for stream in list(self._streams.values()):
            if has_progressed(len(stream.unread), stream.progress):
                stream.progress, stream.quiet_seconds = len(stream.unread), 0
            elif not (stream.is_submitted or self.is_write_paused):
                stream.quiet_seconds += seconds
                if stream.quiet_seconds > patience:
                    stream.call.fail(self.stalled())

    def announce_closing(self) -> None:
        """The first GOAWAY lets calls that are already on their way be answered."""
        with suppress(ngh2.NGH2Error):
            self._http2.send_shutdown_notice()
        self._flush_soon()

    def close_if_idle(self) -> None:
        """After the second, the connection closes with its last stream."""
        if not self._has_said_goodbye:
            self._has_said_goodbye = True
            with suppress(ngh2.NGH2Error):
                self._http2.send_goaway()
        self._flush_soon()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for stream in self._streams.values():
            stream.call.abandon()
        self._streams.clear()
