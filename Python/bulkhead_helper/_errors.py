from .wire_pb2 import Envelope


class TypedError(Exception):
    """Raise this to have the host's call throw one of the interface's own Codable errors.

    `name` is the Swift type's name, and `value` is the error in the form in which Swift codes it. For
    `CountError.notText(offset: 5)`, that is `TypedError("CountError", {"notText": {"offset": 5}})`.
    """

    def __init__(self, name: str, value: object) -> None:
        super().__init__(name, value)
        self.name = name
        self.value = value


class Failure(BaseException):
    """Ends a call or a stream with one of the wire's own kinds of failure, such as a cancellation.

    Like `KeyboardInterrupt`, it passes through a handler's `except Exception`.
    """

    def __init__(self, kind: Envelope.Failure, text: str) -> None:
        super().__init__(text)
        self.kind = kind
