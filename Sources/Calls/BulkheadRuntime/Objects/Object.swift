internal import BulkheadSystem

/// For generated code: the proxy for one object protocol or one closure type, and the way to serve a value of that type.
@_documentation(visibility: internal)
public protocol _ObjectProxy: InterfaceClient {
    /// The protocol's existential, or the closure's type.
    associatedtype _Value: Sendable

    /// Whether it is a closure whose calls get no answer.
    static var _isOneWay: Bool { get }

    /// What the receiver of a reference is given.
    var _value: _Value { get }

    /// Whether an object that was sent with that proxy type may come back as this one.
    static func _includes(_ sentAs: Any.Type) -> Bool

    /// Decodes a call's arguments, calls the value and encodes its result.
    nonisolated(nonsending) static func _handle(_ call: BulkheadStub.Call, _ value: _Value) async throws -> CallResult

    /// Decodes the arguments of a one-way closure, and calls it with them.
    static func _runOneWayCall(_ reader: _WireReader, _ value: _Value) throws
}

@_documentation(visibility: internal)
extension _ObjectProxy {
    /// Not API.
    public static var _isOneWay: Bool { false }

    /// Not API.
    public static func _includes(_ sentAs: Any.Type) -> Bool { false }

    /// Not API.
    public nonisolated(nonsending) static func _handle(_ call: BulkheadStub.Call, _: _Value) async throws -> CallResult
    {
        throw call.unknownMethod(in: "one-way closure")
    }

    /// Not API.
    public static func _runOneWayCall(_: _WireReader, _: _Value) throws {
        preconditionFailure("a connection gives one-way calls only to one-way closures")
    }
}

extension BulkheadStub {
    /// A wrapper that carries an object or a closure in a message, because neither can be `Codable`.
    public struct Object<Proxy: _ObjectProxy>: Codable, Sendable {
        /// The object or closure, or a proxy of it.
        public let value: Proxy._Value

        /// Wraps an object or a closure that is to be sent.
        public init(_ value: Proxy._Value) { self.value = value }

        /// Takes an object out of a message. It is the original if this process is its owner.
        public init(from decoder: any Decoder) throws {
            let (reference, coding) = try decoder.attachedObject()
            if let imported = reference.imported {
                value = Proxy(_caller: Caller(object: imported, coding: coding))._value
                return
            }
            // The original may conform to more protocols than the one that the peer was given.
            guard let original = reference.server?.original(as: Proxy.self) else {
                throw decoder.corruption("The object was not handed out as \(Proxy._Value.self).")
            }
            value = original
        }

        /// Puts the object in a message.
        public func encode(to encoder: any Encoder) throws {
            let imported = try (value as? any _ObjectProxy)?._caller.objectHandle?.importForSending()
            try encoder.attachObject { ObjectReference(server: TypedServer<Proxy>(value, $0), imported: imported) }
        }
    }
}

/// An object in a message.
///
/// A message is encoded before its session is known. So one that is to be sent always has a server, and also has the
/// import if it is a proxy, in case the message goes to the owner. One that has arrived has only one of the two.
struct ObjectReference: Sendable {
    var server: ObjectServer?
    var imported: ImportedObject?
}

/// Serves the calls of one object or closure that this process has handed out.
class ObjectServer: InterfaceServer, @unchecked Sendable {
    var isOneWay: Bool { false }

    /// Nil unless it was handed out as that protocol, or as one that refines it.
    func original<Wanted: _ObjectProxy>(as type: Wanted.Type) -> Wanted._Value? { nil }

    func runOneWayCall(_ reader: _WireReader) throws {}
}

private final class TypedServer<Proxy: _ObjectProxy>: ObjectServer, @unchecked Sendable {
    private let value: Proxy._Value

    init(_ value: Proxy._Value, _ coding: Coding) {
        self.value = value
        super.init(coding: coding)
    }

    override var isOneWay: Bool { Proxy._isOneWay }

    override nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult {
        try await Proxy._handle(call, value)
    }

    override func original<Wanted: _ObjectProxy>(as type: Wanted.Type) -> Wanted._Value? {
        Wanted._includes(Proxy.self) ? value as? Wanted._Value : nil
    }

    override func runOneWayCall(_ reader: _WireReader) throws { try Proxy._runOneWayCall(reader, value) }
}
