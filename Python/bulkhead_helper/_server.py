"""A helper's side of the conversation in docs/wire.md. It trusts its host to keep to the windows."""

import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NoReturn

from google.protobuf.message import DecodeError

from ._annotations import ANY, Annotation, Signature
from ._arguments import Mismatch, arguments
from ._bodies import Decoded, Encoded
from ._connection import Connection, Frame, Violation, check_versions
from ._errors import Failure, TypedError
from ._shared import SharedFile
from .wire_pb2 import Envelope

Handler = Callable[..., object]


@dataclass
class Call:
    frame: Frame
    cancelled: bool = False


@dataclass
class Stream:
    items: Iterator[object]
    item_type: Annotation
    credit_items: int = 0
    credit_bytes: int = 0
    cancelled: bool = False


def decode_arguments(signature: Signature, frame: Frame) -> list[object]:
    try:
        return arguments(signature, Decoded(frame.body, frame.files).values)
    except (Mismatch, DecodeError, ValueError, IndexError, OSError) as error:
        raise Failure(Envelope.BAD_ARGUMENTS, str(error)) from None


class Server:
    """Runs one call at a time. Between calls, each stream that has credit produces an item in turn."""

    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self.handlers = handlers
        self.signatures: dict[str, Signature] = {}  # Working one out takes longer than a whole call.
        self.connection = Connection()
        self.host = Envelope()
        self.last_calls: dict[int, int] = {}  # For each open session.
        self.calls: dict[tuple[int, int], Call] = {}
        self.streams: dict[tuple[int, int, int], Stream] = {}
        self.running: Call | Stream | None = None

    def run(self) -> NoReturn:
        self.send(self.connection.hello)
        while True:
            while self.calls:
                self.answer(next(iter(self.calls)))
            ready = [k for k, s in self.streams.items() if s.cancelled or min(s.credit_items, s.credit_bytes) > 0]
            for key in ready:
                self.produce(key)
            if not self.calls:
                self.wait(milliseconds=0 if ready else None)

    def wait(self, file: SharedFile | None = None, milliseconds: int | None = None) -> bool:
        """Handles the frames that have come, or else waits for one. Returns whether the file can be read."""
        try:
            frame, is_readable = self.connection.wait(file, milliseconds)
            while frame:
                self.handle(frame)
                frame, _ = self.connection.wait(None, 0)
        except Violation as violation:
            self.quit(str(violation))
        return is_readable

    def raise_if_cancelled(self) -> None:
        if self.running and self.running.cancelled:
            raise Failure(Envelope.CANCELLED, "cancelled")

    def answer(self, key: tuple[int, int]) -> None:
        call = self.running = self.calls[key]
        reply = Envelope(kind=Envelope.REPLY, session=key[0], call=key[1])
        name = call.frame.envelope.method.decode(errors="replace")
        try:
            if call.cancelled:
                raise Failure(Envelope.CANCELLED, "cancelled")
            if 0 < call.frame.envelope.deadline <= time.monotonic_ns():
                raise Failure(Envelope.TIMED_OUT, "the deadline passed before the call could start")
            if not (handler := self.handlers.get(name)):
                raise Failure(Envelope.UNKNOWN_METHOD, f"there is no method {name}")
            if not (signature := self.signatures.get(name)):
                signature = self.signatures[name] = Signature(handler)
            result = handler(*decode_arguments(signature, call.frame))
            body = self.encode(None if call.frame.envelope.one_way else result, signature.result, max_streams=64)
            if len(self.streams) + len(body.streams) > 1024:
                raise Failure(Envelope.REPLY_OVERLOADED, "too many streams are open")
        except (Exception, Failure) as error:  # noqa: BLE001 (the host is told)
            reply.kind = Envelope.FAILURE
            self.send_error(reply, error)
        else:
            if reply.session in self.last_calls:
                self.streams |= {(*key, index): Stream(*stream) for index, stream in enumerate(body.streams)}
            reply.streams = len(body.streams)
            self.send(reply, body)
        del self.calls[key]
        self.running = None

    def produce(self, key: tuple[int, int, int]) -> None:
        stream = self.running = self.streams[key]
        frame = Envelope(kind=Envelope.END, session=key[0], call=key[1], of_reply=True, stream=key[2])
        try:
            if stream.cancelled:
                raise StopIteration
            body = self.encode(next(stream.items), stream.item_type)
        except StopIteration:
            self.send(frame)
        except (Exception, Failure) as error:  # noqa: BLE001 (the host is told)
            frame.failed = True
            self.send_error(frame, error)
        else:
            frame.kind = Envelope.ITEM
            stream.credit_items -= 1
            stream.credit_bytes -= len(body.data) + 262_144 * len(body.files)
            self.send(frame, body)
        if frame.kind == Envelope.END:
            del self.streams[key]
        self.running = None

    def encode(self, value: object, annotation: Annotation = ANY, max_streams: int = 0) -> Encoded:
        try:
            body = Encoded(value, annotation)
        except (TypeError, ValueError, OSError, OverflowError, RecursionError) as error:
            raise Failure(Envelope.BAD_REPLY, str(error)) from None
        if len(body.streams) > max_streams:
            raise Failure(Envelope.BAD_REPLY, f"this value may have at most {max_streams} streams")
        if len(body.data) > self.host.max_message_bytes or len(body.files) > self.host.max_descriptors:
            raise Failure(Envelope.REPLY_TOO_LARGE, f"{len(body.data)} bytes and {len(body.files)} descriptors")
        return body

    def send_error(self, envelope: Envelope, error: Exception | Failure) -> None:
        body = None
        if not isinstance(error, TypedError | Failure):
            traceback.print_exception(error)
        if isinstance(error, TypedError):
            try:
                body = self.encode(error.value)
            except Failure as failure:
                return self.send_error(envelope, failure)
            envelope.error_type = error.name.encode()
        envelope.failure = error.kind if isinstance(error, Failure) else Envelope.THROWN
        text = str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
        envelope.text = text[:2000].encode(errors="replace")  # An envelope holds only 16 KiB.
        self.send(envelope, body)

    def send(self, envelope: Envelope, body: Encoded | None = None) -> None:
        if not envelope.session or envelope.session in self.last_calls:
            self.connection.send(envelope, body)

    def handle(self, frame: Frame) -> None:
        envelope = frame.envelope
        session, number = envelope.session, envelope.call
        stream = self.streams.get((session, number, envelope.stream)) if envelope.of_reply else None
        match envelope.kind:
            case Envelope.HELLO if not self.host.version:
                check_versions(envelope)
                self.host = envelope
            case _ if not self.host.version:
                raise Violation("the first frame is not a hello")
            case Envelope.OPEN if session % 2 == 1 and session not in self.last_calls:
                self.last_calls[session] = 0
                if len(self.last_calls) > self.connection.hello.max_sessions:
                    self.send(Envelope(kind=Envelope.GOODBYE, session=session, text=b"too many sessions"))
                    del self.last_calls[session]
            case Envelope.GOODBYE if session == 0:
                sys.exit()
            case _ if session and session not in self.last_calls:
                pass  # It may have crossed the session's goodbye.
            case Envelope.GOODBYE:
                del self.last_calls[session]
                for jobs in (self.calls, self.streams):
                    for key, job in jobs.items():
                        job.cancelled |= key[0] == session
            case Envelope.CALL if session and number > self.last_calls[session]:
                self.last_calls[session] = number
                self.calls[session, number] = Call(frame)
            case Envelope.CANCEL if (session, number) in self.calls:
                self.calls[session, number].cancelled = True
            case Envelope.CREDIT if stream:
                stream.credit_items += envelope.credit_items
                stream.credit_bytes += envelope.credit_bytes
            case Envelope.STOP if stream:
                stream.cancelled = True
            case Envelope.CANCEL | Envelope.CREDIT | Envelope.STOP | Envelope.END:
                pass  # What it names is over already.
            case _:
                raise Violation(f"a frame of kind {envelope.kind} is out of place")

    def quit(self, reason: str) -> NoReturn:
        for session, last_call in self.last_calls.items():
            self.send(Envelope(kind=Envelope.GOODBYE, session=session, call=last_call, closing=True))
        self.send(Envelope(kind=Envelope.GOODBYE, text=reason.encode()))
        sys.exit(f"The host broke the protocol: {reason}.")
