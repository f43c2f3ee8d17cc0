internal import BulkheadSystem

/// A generated client.
public protocol InterfaceClient: Sendable {
    /// For generated code.
    init(_caller: BulkheadStub.Caller)
    /// For generated code.
    var _caller: BulkheadStub.Caller { get }
}

extension InterfaceClient {
    /// Starts the helper that this client's next call would go to, and returns when that helper is ready.
    ///
    /// A call starts its helper anyway. Use this to have the launch happen while the app does other work. The helper
    /// stops again if no call comes within its idle timeout. Under `.perCall` or `.pool`, this readies one process, and
    /// waits as a call would if all are busy. It does nothing for a client of an `XPCSession`, or one that calls back.
    ///
    /// - Throws: The ``BulkheadError`` that a call would get if the helper can't start, or takes longer than the
    ///   client's timeout. Cancelling throws `CancellationError`, and the helper goes on starting.
    public nonisolated(nonsending) func startHelper() async throws { try await _caller.startHelper() }
}

/// Each of these returns a client of the same helper.
extension InterfaceClient {
    /// A client whose calls have this long to finish. Nil gives them no deadline.
    public func with(timeout: Duration?) -> Self {
        changing { settings in
            settings.timeout = timeout?.nanoseconds
            settings.coding = Coding(errorTypes: settings.coding.errorTypes)
        }
    }

    /// A client whose calls also pass through these, after any that it has. The first is outermost.
    public func with(interceptors: [any CallInterceptor]) -> Self { changing { $0.interceptors += interceptors } }

    /// A client whose calls carry this metadata, which replaces any that it has under the same keys.
    public func with(metadata: [String: String]) -> Self { changing { $0.metadata.merge(metadata) { $1 } } }

    package func changing(_ change: (inout BulkheadStub.Caller.Settings) -> Void) -> Self {
        Self(_caller: _caller.changing(change))
    }
}
