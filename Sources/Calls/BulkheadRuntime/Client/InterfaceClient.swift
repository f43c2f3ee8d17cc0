internal import BulkheadSystem

/// The protocol that every generated client conforms to.
///
/// Use its methods to change a client's timeout, interceptors or metadata, to start the helper early, or to make calls
/// from code that isn't async.
public protocol InterfaceClient: Sendable {
    /// For generated code.
    init(_caller: BulkheadStub.Caller)
    /// For generated code.
    var _caller: BulkheadStub.Caller { get }
}

extension InterfaceClient {
    /// Starts the helper that this client's next call would go to, and returns when that helper is ready.
    ///
    /// You don't have to call this method, because a call starts its helper anyway. Use it to launch the helper while
    /// the host does other work. The helper stops again if no call comes within its idle timeout.
    ///
    /// With the lifecycle `.perCall` or `.pool`, this method readies as many processes as `spares:` says. If all the
    /// processes are busy, it waits as a call would. It does nothing for a client of an `XPCSession`, or for a client
    /// that makes callbacks.
    ///
    /// If the task is cancelled, this method throws `CancellationError`, and the helper goes on starting.
    ///
    /// - Throws: The ``BulkheadError`` that a call would get if the helper can't start, or takes longer to start than
    ///   the client's timeout.
    public nonisolated(nonsending) func startHelper() async throws { try await _caller.startHelper() }
}

/// Each of these methods returns a new client of the same helper, and leaves the original client unchanged.
extension InterfaceClient {
    /// Returns a client of the same helper whose calls have a different timeout.
    ///
    /// The timeout counts from when a call is made, so it includes any launch. A call that takes longer throws
    /// ``BulkheadError`` with the code `timedOut`. Pass nil for no timeout.
    public func with(timeout: Duration?) -> Self {
        changing { options in
            options.timeout = timeout?.nanoseconds
            options.timeAfterStreams = nil
        }
    }

    /// Returns a client of the same helper whose calls also pass through these interceptors.
    ///
    /// The new interceptors come after any that this client already has. The first in the list is outermost.
    public func with(interceptors: [any CallInterceptor]) -> Self { changing { $0.interceptors += interceptors } }

    /// Returns a client of the same helper whose calls carry this metadata.
    ///
    /// The new client keeps this client's metadata too. Where both have the same key, the new value is used.
    public func with(metadata: [String: String]) -> Self { changing { $0.metadata.merge(metadata) { $1 } } }

    private func changing(_ change: (inout Coding.Options) -> Void) -> Self {
        Self(_caller: _caller.changing(change))
    }
}
