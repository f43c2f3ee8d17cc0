/// A protocol whose values are passed to another process by reference.
///
/// Refine this protocol, and use `any` of your protocol as a parameter or a result of an interface's method. The object
/// stays in the process that made it, which is its *owner*. The other process gets a proxy, whose methods are calls to
/// the owner.
///
/// ```swift
/// public protocol Document: RemoteObject {
///     func text(ofPage number: Int) async throws -> String
/// }
/// ```
///
/// The owner keeps the object until the other process has released every copy of its proxy. If the owner's process ends,
/// the proxy's calls throw the reason.
///
/// A proxy has the timeout, interceptors and metadata of the client that received it. The methods below change those.
/// They have no effect on an object of this process's own, because its methods are called directly.
public protocol RemoteObject: Sendable {}

extension RemoteObject {
    /// Returns a proxy of the same object whose calls have a different timeout, or none if you pass nil.
    public func with(timeout: Duration?) -> Self { changingProxy { $0.with(timeout: timeout) } }

    /// Returns a proxy of the same object whose calls also pass through these interceptors.
    public func with(interceptors: [any CallInterceptor]) -> Self {
        changingProxy { $0.with(interceptors: interceptors) }
    }

    /// Returns a proxy of the same object whose calls also carry this metadata.
    public func with(metadata: [String: String]) -> Self { changingProxy { $0.with(metadata: metadata) } }

    /// Lets the owner release the object now, although this proxy and its copies still exist.
    ///
    /// Use this method to break a cycle, in which objects in two processes hold each other. Calls and streams that have
    /// begun go on to their end. Later calls on this proxy or a copy throw ``BulkheadError`` with the code `misuse`.
    public func releaseRemoteReference() { (self as? any _ObjectProxy)?._caller.objectHandle?.release() }

    /// Calls the object from code that isn't async, and blocks the calling thread until `body` returns.
    ///
    /// This method works like ``InterfaceClient/blocking(_:)``, and throws the same errors.
    @available(*, noasync, message: "call the object's methods with await")
    public func blocking<Value: Sendable>(_ body: @escaping @Sendable (Self) async throws -> Value) throws -> Value {
        try (self as? any _ObjectProxy)?._caller.checkThatItMayBlock()
        return try CallingThreadExecutor.run { try await body(self) }
    }

    private func changingProxy(_ change: (any _ObjectProxy) -> any InterfaceClient) -> Self {
        (self as? any _ObjectProxy).map { change($0) as! Self } ?? self
    }
}
