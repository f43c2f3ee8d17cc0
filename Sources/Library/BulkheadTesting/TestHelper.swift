@_exported public import Bulkhead
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// Serves a client's calls inside the test's own process, in place of a real helper.
///
/// Calls cross a real socket and use the real coder, with the point's limits and timeout. Streams, files, objects and
/// callbacks therefore all work. Each process that the point's lifecycle would start is a new implementation. There is no
/// sandbox, and no cap on processes. `Granted` gives the implementation no paths.
///
/// After a crash, a `.perClient` client first reports the loss of its state, and objects from before throw the reason.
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
            case delay(Duration)
            case end(BulkheadError)
        }

        static let crashing: BulkheadError = BulkheadError(
            code: .helperExited, message: "The helper 'TestHelper' \(ExitStatus.signalled(11)).",
            helperExit: BulkheadError.HelperExit(status: nil, signal: 11, standardError: ""))
        static let closing: BulkheadError = BulkheadError(
            code: .sessionClosed, message: "The other side closed the connection.")

        let kind: Kind

        /// The process that the call arrives at crashes, as with ``TestHelper/crash()``.
        public static let crash: Fault = Fault(kind: .end(crashing))
        /// The connection that the call arrives on drops, as with ``TestHelper/dropConnection()``.
        public static let droppedConnection: Fault = Fault(kind: .end(closing))

        /// The call waits this long before it reaches the implementation, unless it is cancelled or times out.
        public static func delay(_ duration: Duration) -> Fault { Fault(kind: .delay(duration)) }
    }

    private struct State {
        var processes: [Weak<PretendProcess>] = []
        var faults: [(fault: Fault, method: String?)] = []
        var calls: [String] = []
        var launches: Int = 0
    }

    let supply: PretendSupply = PretendSupply()
    private let point: String
    private let makeHandler: @Sendable () throws -> any InterfaceHandler
    private let state: Lock<State> = Lock(State())

    /// Creates a test helper that serves calls with a generated peer handler.
    ///
    /// The `handler` expression is evaluated wherever a real helper would be started: for the first call, after a crash
    /// or a dropped connection, for each client that is `.perClient` or has settings of its own, and for each
    /// `.perCall` call. An implementation that you create inside the expression therefore starts afresh, as a real
    /// helper would.
    public init(_ handler: @autoclosure @escaping @Sendable () throws -> some InterfaceHandler) {
        func point<Handler: InterfaceHandler>(of _: () throws -> Handler) -> String { Handler._point }
        self.point = point(of: handler)
        makeHandler = handler
    }

    /// Returns a copy of a client whose calls go to this test helper.
    ///
    /// The copy has the same callback host, timeout and interceptors as `client`. It keeps the test helper alive, and
    /// so do the objects that it receives.
    public func connect<Client: InterfaceClient>(_ client: Client) -> Client {
        let caller = client._caller
        return Client(_caller: caller.sending(to: PretendRoute(to: self, replacing: caller)))
    }

    /// The method name of each call that has arrived, in order, such as `wordCount(in:)`. Calls on objects count too.
    public var calls: [String] { state.withLock { $0.calls } }
    /// The number of processes that the test helper has pretended to start.
    public var launchCount: Int { state.withLock { $0.launches } }

    /// Injects a fault into the next call, or into the next call of one method.
    ///
    /// Name the method with or without its labels: `wordCount(in:)` or `wordCount`. Each fault is used once, in the
    /// order in which you injected the faults.
    ///
    /// - Precondition: The interface, or one of the objects that it passes, has such a method. A test with a misspelt one
    ///   would pass without its fault.
    public func inject(_ fault: Fault, into method: String? = nil) {
        if let method, case let known = methods, !known.contains(where: { Self.name(method, fits: $0) }) {
            fatalError(
                "Can't inject a fault into '\(method.printable)': '\(point)' has no such method. It has "
                    + "\(known.joined(separator: ", ")).")
        }
        state.withLock { $0.faults.append((fault, method)) }
    }

    /// Simulates a crash of each of the helper's processes.
    ///
    /// The calls and streams in flight fail with the code `helperExited` and signal 11, and their handlers are
    /// cancelled.
    public func crash() { end(Fault.crashing) }

    /// Simulates the loss of the connection to each of the helper's processes.
    ///
    /// The calls and streams in flight fail with the code `sessionClosed`, and their handlers are cancelled.
    public func dropConnection() { end(Fault.closing) }

    private func end(_ reason: BulkheadError) {
        for process in state.withLock({ exchange(&$0.processes, with: []) }) { process.value?.end(reason) }
    }

    func launch(limits: Limits) throws -> PretendProcess {
        let saboteur = Saboteur { [weak self] in self?.fault(for: $0) }
        let process = try PretendProcess(serving: makeHandler(), limits: limits, saboteur: saboteur)
        state.withLock { state in
            state.processes = state.processes.filter { $0.value != nil } + [Weak(value: process)]
            state.launches += 1
        }
        return process
    }

    /// From the description of the interface that the plugin has embedded in this program.
    private var methods: [String] {
        let served = ELFNote.loaded().compactMap { try? InterfaceRecord(note: $0) }.filter { $0.point == point }
        let all = (served.filter { !$0.isHosts } + served.flatMap { $0.objects ?? [] }).flatMap(\.methods).map(\.name)
        return Set(all).sorted()
    }

    private static func name(_ name: String, fits method: String) -> Bool {
        name == method || method.hasPrefix(name + "(")
    }

    private func fault(for method: String) -> Fault? {
        state.withLock { state in
            state.calls.append(method)
            let index = state.faults.firstIndex { $0.method.map { Self.name($0, fits: method) } ?? true }
            return index.map { state.faults.remove(at: $0).fault }
        }
    }
}
