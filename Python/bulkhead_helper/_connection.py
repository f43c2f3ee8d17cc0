"""The frames of docs/wire.md, on the socket that a helper's launcher has given it."""

import os
import select
import socket
import struct
import sys
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from ._bodies import Encoded
from ._shared import SharedFile, adopt
from .wire_pb2 import Envelope

HEADER = struct.Struct("<II")
PROTOCOL_VERSION = 1
SOCKET_DESCRIPTOR = 3
LARGEST_ENVELOPE = 16 << 10
MOST_DESCRIPTORS = 253
# The protobuf package parses no deeper.
DEEPEST_NESTING = 49


class Violation(Exception):
    """The host has broken the protocol."""


@dataclass
class Frame:
    envelope: Envelope
    body: bytes
    files: list[SharedFile]


def make_hello() -> Envelope:
    given = [int(number) for number in os.environ["BULKHEAD_LIMITS"].split(",") if number]
    defaults = [64 << 20, 128, 1024, 128 << 20, 256, 64, 256]
    message, nesting, calls, window, sessions, descriptors, window_descriptors = (given + defaults[len(given) :])[:7]
    return Envelope(
        kind=Envelope.HELLO,
        version=PROTOCOL_VERSION,
        max_message_bytes=message,
        max_nesting=min(nesting, DEEPEST_NESTING),
        max_sessions=sessions,
        max_descriptors=descriptors,
        window_calls=calls,
        window_bytes=window,
        window_descriptors=window_descriptors,
    )


def check_versions(hello: Envelope) -> None:
    """A hello names the versions that its sender speaks, and this side's must be among them."""
    oldest, newest = hello.oldest_version or hello.version, hello.version
    if not oldest <= PROTOCOL_VERSION <= newest:
        versions = f"version {newest}" if oldest == newest else f"versions {oldest} to {newest}"
        raise Violation(
            f"it speaks {versions}, and this side speaks version {PROTOCOL_VERSION}. Upgrade the older of the two"
        )


class Connection:
    """The process exits when the host hangs up."""

    def __init__(self) -> None:
        if "BULKHEAD_SERVICE_IDLE_MS" in os.environ:
            sys.exit("A Python helper can't run as a shared service. Give its point another lifecycle.")
        if "BULKHEAD_LIMITS" not in os.environ:
            sys.exit("This program is a helper: its host starts it when it is needed. Run the host instead.")
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fileno=SOCKET_DESCRIPTOR)
        self.socket.setblocking(True)
        self.socket.set_inheritable(False)
        self.hello = make_hello()

    def send(self, envelope: Envelope, body: Encoded | None = None) -> None:
        data = body.data if body else b""
        descriptors = [file.fileno() for file in body.files] if body else []
        envelope.descriptors = len(descriptors)
        frame = HEADER.pack(envelope.ByteSize(), len(data)) + envelope.SerializeToString() + data
        try:
            sent = socket.send_fds(self.socket, [frame], descriptors) if descriptors else 0
            if sent < len(frame):
                self.socket.sendall(memoryview(frame)[sent:])
        except ConnectionError:
            sys.exit()

    def wait(self, file: SharedFile | None, milliseconds: int | None) -> tuple[Frame | None, bool]:
        """Returns a frame if one has come, and whether the file can be read."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        if file:
            poll.register(file, select.POLLIN)
        ready = dict(poll.poll(milliseconds))
        frame = self.receive() if self.socket.fileno() in ready else None
        return frame, file is not None and file.fileno() in ready

    def receive(self) -> Frame:
        files: list[SharedFile] = []
        envelope_size, body_size = HEADER.unpack(self.receive_exactly(HEADER.size, files))
        if envelope_size > LARGEST_ENVELOPE or body_size > self.hello.max_message_bytes:
            raise Violation("a frame is too large")
        try:
            envelope = Envelope.FromString(self.receive_exactly(envelope_size, files))
        except DecodeError:
            raise Violation("an envelope is malformed") from None
        if envelope.descriptors != len(files) or len(files) > self.hello.max_descriptors:
            raise Violation("a frame has the wrong number of descriptors")
        return Frame(envelope, self.receive_exactly(body_size, files), files)

    def receive_exactly(self, size: int, files: list[SharedFile]) -> bytes:
        # Never reading ahead keeps each descriptor with its own frame.
        data = bytearray()
        while len(data) < size:
            try:
                part, descriptors, _, _ = socket.recv_fds(self.socket, min(size - len(data), 1 << 18), MOST_DESCRIPTORS)
            except ConnectionError:
                sys.exit()
            if not part:
                sys.exit()
            data += part
            files += map(adopt, descriptors)
        return bytes(data)
