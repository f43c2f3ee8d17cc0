from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Body(_message.Message):
    __slots__ = ["names", "values"]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[bytes]
    values: _containers.RepeatedCompositeFieldContainer[Value]
    def __init__(self, names: _Optional[_Iterable[bytes]] = ..., values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ["blocking", "call", "callee", "caller", "closing", "credit_bytes", "credit_items", "deadline", "descriptors", "error_type", "failed", "failure", "first_object", "kind", "max_descriptors", "max_message_bytes", "max_nesting", "max_objects", "max_sessions", "metadata", "method", "object_numbers", "objects", "of_reply", "oldest_version", "one_way", "parent", "session", "signature", "stream", "streams", "takes_mailboxes", "text", "version", "window_bytes", "window_calls", "window_descriptors"]
    class Failure(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BAD_ARGUMENTS: Envelope.Failure
    BAD_REPLY: Envelope.Failure
    BLOCKING_FIELD_NUMBER: _ClassVar[int]
    CALL: Envelope.Kind
    CALLEE_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CALLER_REFUSED: Envelope.Failure
    CALL_FIELD_NUMBER: _ClassVar[int]
    CANCEL: Envelope.Kind
    CANCELLED: Envelope.Failure
    CLOSING_FIELD_NUMBER: _ClassVar[int]
    CREDIT: Envelope.Kind
    CREDIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    CREDIT_ITEMS_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTORS_FIELD_NUMBER: _ClassVar[int]
    END: Envelope.Kind
    ERROR_TYPE_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    FAILURE: Envelope.Kind
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    FIRST_OBJECT_FIELD_NUMBER: _ClassVar[int]
    GOODBYE: Envelope.Kind
    HELLO: Envelope.Kind
    ITEM: Envelope.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    MAILBOXES: Envelope.Kind
    MAX_DESCRIPTORS_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_NESTING_FIELD_NUMBER: _ClassVar[int]
    MAX_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    MAX_SESSIONS_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    OBJECT_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    OF_REPLY_FIELD_NUMBER: _ClassVar[int]
    OLDEST_VERSION_FIELD_NUMBER: _ClassVar[int]
    ONE_WAY: Envelope.Kind
    ONE_WAY_FIELD_NUMBER: _ClassVar[int]
    ONE_WAY_RAN: Envelope.Kind
    OPEN: Envelope.Kind
    OVERLOADED: Envelope.Failure
    PARENT_FIELD_NUMBER: _ClassVar[int]
    RELEASE: Envelope.Kind
    REPLY: Envelope.Kind
    REPLY_OVERLOADED: Envelope.Failure
    REPLY_TOO_LARGE: Envelope.Failure
    RETURNING: Envelope.Kind
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    STOP: Envelope.Kind
    STOPPED: Envelope.Failure
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    TAKES_MAILBOXES_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    THROWN: Envelope.Failure
    TIMED_OUT: Envelope.Failure
    UNKNOWN_METHOD: Envelope.Failure
    UNSPECIFIED: Envelope.Kind
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WINDOW_BYTES_FIELD_NUMBER: _ClassVar[int]
    WINDOW_CALLS_FIELD_NUMBER: _ClassVar[int]
    WINDOW_DESCRIPTORS_FIELD_NUMBER: _ClassVar[int]
    blocking: bool
    call: int
    callee: int
    caller: int
    closing: bool
    credit_bytes: int
    credit_items: int
    deadline: int
    descriptors: int
    error_type: bytes
    failed: bool
    failure: Envelope.Failure
    first_object: int
    kind: Envelope.Kind
    max_descriptors: int
    max_message_bytes: int
    max_nesting: int
    max_objects: int
    max_sessions: int
    metadata: _containers.RepeatedScalarFieldContainer[bytes]
    method: bytes
    object_numbers: _containers.RepeatedScalarFieldContainer[int]
    objects: int
    of_reply: bool
    oldest_version: int
    one_way: bool
    parent: int
    session: int
    signature: bytes
    stream: int
    streams: int
    takes_mailboxes: bool
    text: bytes
    version: int
    window_bytes: int
    window_calls: int
    window_descriptors: int
    def __init__(self, kind: _Optional[_Union[Envelope.Kind, str]] = ..., session: _Optional[int] = ..., call: _Optional[int] = ..., method: _Optional[bytes] = ..., signature: _Optional[bytes] = ..., deadline: _Optional[int] = ..., parent: _Optional[int] = ..., one_way: bool = ..., blocking: bool = ..., failure: _Optional[_Union[Envelope.Failure, str]] = ..., error_type: _Optional[bytes] = ..., text: _Optional[bytes] = ..., descriptors: _Optional[int] = ..., stream: _Optional[int] = ..., credit_items: _Optional[int] = ..., credit_bytes: _Optional[int] = ..., version: _Optional[int] = ..., max_message_bytes: _Optional[int] = ..., max_nesting: _Optional[int] = ..., max_sessions: _Optional[int] = ..., window_calls: _Optional[int] = ..., window_bytes: _Optional[int] = ..., window_descriptors: _Optional[int] = ..., closing: bool = ..., max_descriptors: _Optional[int] = ..., streams: _Optional[int] = ..., of_reply: bool = ..., failed: bool = ..., metadata: _Optional[_Iterable[bytes]] = ..., caller: _Optional[int] = ..., callee: _Optional[int] = ..., takes_mailboxes: bool = ..., oldest_version: _Optional[int] = ..., max_objects: _Optional[int] = ..., objects: _Optional[int] = ..., first_object: _Optional[int] = ..., object_numbers: _Optional[_Iterable[int]] = ...) -> None: ...

class Float32s(_message.Message):
    __slots__ = ["values"]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class Float64s(_message.Message):
    __slots__ = ["values"]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class Integers(_message.Message):
    __slots__ = ["values"]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, values: _Optional[_Iterable[int]] = ...) -> None: ...

class List(_message.Message):
    __slots__ = ["values"]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedCompositeFieldContainer[Value]
    def __init__(self, values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ["keys", "values"]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedCompositeFieldContainer[Value]
    def __init__(self, keys: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ["boolean", "buffer", "data", "endpoint", "file", "float32", "float32s", "float64", "float64s", "integer", "integer128", "integers", "list", "object", "record", "stream", "text", "unsigned_integer", "unsigned_integer128", "wrapped_nil"]
    BOOLEAN_FIELD_NUMBER: _ClassVar[int]
    BUFFER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FLOAT32S_FIELD_NUMBER: _ClassVar[int]
    FLOAT32_FIELD_NUMBER: _ClassVar[int]
    FLOAT64S_FIELD_NUMBER: _ClassVar[int]
    FLOAT64_FIELD_NUMBER: _ClassVar[int]
    INTEGER128_FIELD_NUMBER: _ClassVar[int]
    INTEGERS_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    UNSIGNED_INTEGER128_FIELD_NUMBER: _ClassVar[int]
    UNSIGNED_INTEGER_FIELD_NUMBER: _ClassVar[int]
    WRAPPED_NIL_FIELD_NUMBER: _ClassVar[int]
    boolean: bool
    buffer: int
    data: bytes
    endpoint: int
    file: int
    float32: float
    float32s: Float32s
    float64: float
    float64s: Float64s
    integer: int
    integer128: bytes
    integers: Integers
    list: List
    object: int
    record: Record
    stream: int
    text: bytes
    unsigned_integer: int
    unsigned_integer128: bytes
    wrapped_nil: int
    def __init__(self, wrapped_nil: _Optional[int] = ..., boolean: bool = ..., integer: _Optional[int] = ..., unsigned_integer: _Optional[int] = ..., float64: _Optional[float] = ..., float32: _Optional[float] = ..., text: _Optional[bytes] = ..., data: _Optional[bytes] = ..., list: _Optional[_Union[List, _Mapping]] = ..., record: _Optional[_Union[Record, _Mapping]] = ..., integers: _Optional[_Union[Integers, _Mapping]] = ..., float64s: _Optional[_Union[Float64s, _Mapping]] = ..., float32s: _Optional[_Union[Float32s, _Mapping]] = ..., integer128: _Optional[bytes] = ..., unsigned_integer128: _Optional[bytes] = ..., file: _Optional[int] = ..., buffer: _Optional[int] = ..., endpoint: _Optional[int] = ..., stream: _Optional[int] = ..., object: _Optional[int] = ...) -> None: ...
