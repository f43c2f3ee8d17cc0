"""Calls a handler through a real server, as a host would."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from unittest import mock

from bulkhead_helper import Helper
from bulkhead_helper._bodies import Decoded, Encoded
from bulkhead_helper._connection import Connection
from bulkhead_helper.wire_pb2 import Envelope


class CallFailed(Exception):
    pass


def serve(helper: Helper) -> None:
    with suppress(SystemExit):
        helper.serve()
    if helper._server:
        helper._server.connection.socket.close()


def call(handler: Callable[..., object], argument: object = None) -> object:
    """The result as it is on the wire, where a record is a dict and any list is a list."""
    helper = Helper()
    helper.method("f(_:)")(handler)
    near, far = socket.socketpair()
    server = threading.Thread(target=serve, args=[helper], daemon=True)
    descriptor = "bulkhead_helper._connection.SOCKET_DESCRIPTOR"
    with mock.patch.dict(os.environ, BULKHEAD_LIMITS=""):
        with mock.patch(descriptor, near.detach()):
            host = Connection()
        host.socket.settimeout(60)
        with mock.patch(descriptor, far.detach()):
            server.start()
            host.receive()
    with host.socket:
        host.send(host.hello)
        host.send(Envelope(kind=Envelope.OPEN, session=1))
        host.send(Envelope(kind=Envelope.CALL, session=1, call=1, method=b"f(_:)"), Encoded(argument))
        reply = host.receive()
    server.join()
    if reply.envelope.kind == Envelope.FAILURE:
        raise CallFailed(reply.envelope.text.decode())
    return Decoded(reply.body, reply.files).values[0]


def sent(result: object, annotation: object = object) -> object:
    """What the host gets from a handler that has this result and this return annotation."""

    def handler() -> object:
        return result

    handler.__annotations__ = {"return": annotation}
    return call(handler)


def received(argument: object, annotation: object) -> object:
    """What a handler gets for a parameter that has this annotation."""
    values: list[object] = []

    def handler(value: object) -> None:
        values.append(value)

    handler.__annotations__ = {"value": annotation}
    call(handler, argument)
    return values[0]
