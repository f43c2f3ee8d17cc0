@_exported public import Bulkhead
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// Serves a client's calls inside the test's own process, in place of a real helper.
///
/// Calls cross a real socket and use the real coder, with the point's limits and timeout. Streams, files, objects and
/// callbacks therefore all work. There is no sandbox, and one implementation serves every call, whatever the point's lifecycle.
/// A `.perClient` client is told of a crash between its calls, as it would be with a real helper.
///
/// ```swift
/// let helper = TestHelper(AnalyzerPeerHandler(WordCounter()))
/// let client = helper.connect(AnalyzerClient())
/// helper.inject(.crash)
/// await #expect(throws: BulkheadError.self) { try await client.wordCount(in: "a b") }
/// ```
public final class TestHelper: Sendable {
    /// A failure or a delay that a test injects into a call.
    public struct Fault: Sendable {
        enum Kind {
            case crash
            case delay(Duration)
            case droppedConnection
        }

        let kind: Kind

        /// The helper crashes when the call arrives, as if you had called ``TestHelper/crash()``.
        public static let crash: Fault = Fault(kind: .crash)
        /// The connection drops when the call arrives, as if you had called ``TestHelper/dropConnection()``.
        public static let droppedConnection: Fault = Fault(kind: .droppedConnection)

        /// The call waits this long before it reaches the implementation, unless it is cancelled or times out.
        public static func delay(_ duration: Duration) -> Fault { Fault(kind: .delay(duration)) }
    }

    private struct State {
        var process: PretendProcess?
        var faults: [(fault: Fault, method: String?)] = []
        var calls: [String] = []
        var launches: Int = 0
    }

    private let makeHandler: @Sendable () throws -> any InterfaceHandler
    private let state: Lock<State> = Lock(State())
    /// Held while launching, which runs the test's code.
    private let launching: Lock<Void> = Lock(())

    /// Creates a test helper that serves calls with a generated peer handler.
    ///
    /// The `handler` expression is evaluated for the first call, and again for the first call after each crash or
    /// dropped connection. An implementation that you create inside the expression therefore starts afresh, as a real
    /// helper would.
    public init(_ handler: @autoclosure @escaping @Sendable () throws -> some InterfaceHandler) {
        makeHandler = handler
    }

    deinit { dropConnection() }

    /// Returns a copy of a client whose calls go to this test helper.
    ///
    /// The copy has the same callback host, timeout and interceptors as `client`. It keeps the test helper alive, and
    /// so do the objects that it receives.
    public func connect<Client: InterfaceClient>(_ client: Client) -> Client {
        let caller = client._caller
        let destination = Destination(
            helper: self, limits: caller.coding.options.limits, keepsState: caller.destination.keepsState)
        return Client(_caller: caller.sending(to: destination))
    }

    /// The method name of each call that has arrived, in order, such as `wordCount(in:)`. Calls on objects count too.
    public var calls: [String] { state.withLock { $0.calls } }
    /// The number of times that the test helper has started.
    public var launchCount: Int { state.withLock { $0.launches } }

    /// Injects a fault into the next call, or into the next call of one method.
    ///
    /// Name the method with or without its labels: `wordCount(in:)` or `wordCount`. Each fault is used once, in the
    /// order in which you injected the faults.
    public func inject(_ fault: Fault, into method: String? = nil) {
        state.withLock { $0.faults.append((fault, method)) }
    }

    /// Simulates a crash of the helper.
    ///
    /// The calls and streams in flight fail with the code `helperExited` and signal 11, and their handlers are
    /// cancelled.
    public func crash() {
        let exit = BulkheadError.HelperExit(status: nil, signal: 11, standardError: "")
        let message = "The helper 'TestHelper' \(ExitStatus.signalled(11))."
        end(BulkheadError(code: .helperExited, message: message, helperExit: exit))
    }

    /// Simulates the loss of the connection to the helper.
    ///
    /// The calls and streams in flight fail with the code `sessionClosed`, and their handlers are cancelled.
    public func dropConnection() {
        end(BulkheadError(code: .sessionClosed, message: "The other side closed the connection."))
    }

    private func end(_ reason: BulkheadError) { state.withLock { $0.process.take() }?.end(reason) }

    fileprivate func session(limits: Limits) throws -> Session {
        try launching.withLock { _ in
            if let process = state.withLock({ $0.process }), !process.session.hasEnded { return process.session }
            let handler = intercepting(try makeHandler(), with: Saboteur(helper: self))
            let process = try PretendProcess(limits: limits, serving: handler)
            process.session.leaseToObjects(self)
            state.withLock { ($0.process, $0.launches) = (process, $0.launches + 1) }
            return process.session
        }
    }

    fileprivate func fault(for method: String) -> Fault? {
        state.withLock { state in
            state.calls.append(method)
            let index = state.faults.firstIndex { $0.method.map { $0 == method || method.hasPrefix($0 + "(") } ?? true }
            return index.map { state.faults.remove(at: $0).fault }
        }
    }
}

private final class Destination: CallDestination {
    private let helper: TestHelper
    private let limits: Limits
    let keepsState: Bool
    /// The session that has the client's state, until the client has heard of its end.
    private let stateHolder: Lock<Session?> = Lock(nil)

    init(helper: TestHelper, limits: Limits, keepsState: Bool) {
        (self.helper, self.limits, self.keepsState) = (helper, limits, keepsState)
    }

    nonisolated(nonsending) func startHelper(for call: OutgoingCall) async throws {
        _ = try helper.session(limits: limits)
    }

    /// As with a real helper, a call that can't have run when its helper goes is offered to the next.
    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        if keepsState { return try await sendToStateHolder(call) }
        while true {
            let session = try helper.session(limits: limits)
            let outcome = await session.call(call)
            guard case .error(let error) = outcome, !error.mayHaveRun,
                [.helperExited, .sessionClosed].contains(error.code)
            else { return outcome }
        }
    }

    private nonisolated(nonsending) func sendToStateHolder(_ call: OutgoingCall) async throws -> CallOutcome {
        let session = try stateHolder.withLock { $0 } ?? helper.session(limits: limits)
        stateHolder.withLock { $0 = $0 ?? session }
        let outcome = await session.call(call)
        guard case .error(let error) = outcome, error.code == session.endReason?.code else { return outcome }
        stateHolder.withLock { if $0 === session { $0 = nil } }
        return error.mayHaveRun ? outcome : .error(LossReport().make(error))
    }
}

private struct Saboteur: CallInterceptor {
    weak let helper: TestHelper?

    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult {
        switch helper?.fault(for: call.method)?.kind {
        case nil:
            break
        case .delay(let duration):
            try await Task.sleep(for: duration)
        case .crash:
            helper?.crash()
            throw CancellationError()
        case .droppedConnection:
            helper?.dropConnection()
            throw CancellationError()
        }
        return try await next(call)
    }
}
