internal import BulkheadSystem

/// A generated client.
public protocol InterfaceClient: Sendable {
    /// For generated code.
    init(_caller: BulkheadStub.Caller)
    /// For generated code.
    var _caller: BulkheadStub.Caller { get }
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
