internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
public import Dispatch

/// A listener that accepts sessions from other processes, under a service name or through an ``XPCEndpoint``.
///
/// An active listener stays alive until you cancel it, even if you keep no reference to it.
public final class XPCListener: CustomDebugStringConvertible, Sendable {
    /// Options for creating a listener.
    public struct InitializationOptions: OptionSet, Sendable {
        /// The options as a bit mask.
        public let rawValue: UInt64

        /// Creates options from a bit mask.
        public init(rawValue: UInt64) { self.rawValue = rawValue }

        /// The listener is active as soon as it is created.
        public static let none: InitializationOptions = []
        /// Requests for a session wait until you call ``XPCListener/activate()``.
        public static let inactive: InitializationOptions = InitializationOptions(rawValue: 1)
    }

    private enum Phase {
        case inactive
        case active
        case cancelled
    }

    private struct State {
        var phase: Phase = .inactive
        var acceptors: [Acceptor]
        var endpoint: XPCEndpoint?
        var offers: SessionOffers?
    }

    private let name: String?
    private let queue: DispatchQueue
    private let handler: RequestHandler
    /// For a launched helper, starts serving its host.
    private let serveHost: (@Sendable (DispatchQueue, @escaping RequestHandler) -> Void)?
    private let state: Lock<State>

    /// Creates an anonymous listener, which other processes can reach only through its ``endpoint``.
    ///
    /// The listener calls `incomingSessionHandler` on `targetQueue`, for one request at a time. The handler returns the
    /// result of accepting or rejecting the request.
    @preconcurrency
    public convenience init(
        targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingSessionHandler: @escaping @Sendable (IncomingSessionRequest) -> IncomingSessionRequest.Decision
    ) {
        self.init(name: nil, acceptors: [], queue: targetQueue, serveHost: nil, handler: incomingSessionHandler)
        guard !options.contains(.inactive) else { return }
        do { try activate() } catch { CurrentProcess.warn("A listener could not be activated: \(error)") }
    }

    /// With `serveHost`, the name is not listened on.
    package convenience init(
        name: String, queue: DispatchQueue?, options: InitializationOptions, requirement: XPCPeerRequirement?,
        serveHost: (@Sendable (DispatchQueue, @escaping RequestHandler) -> Void)?, handler: @escaping RequestHandler
    ) throws {
        let sockets: [NamedSocket]
        do { sockets = serveHost == nil ? try ServiceName(name).listen() : [] } catch { throw XPCRichError(error) }
        self.init(name: name, acceptors: sockets.map { Acceptor(.named($0)) }, queue: queue, serveHost: serveHost) {
            $0.screen(requirement, then: handler)
        }
        if !options.contains(.inactive) { try activate() }
    }

    private init(
        name: String?, acceptors: [Acceptor], queue: DispatchQueue?,
        serveHost: (@Sendable (DispatchQueue, @escaping RequestHandler) -> Void)?, handler: @escaping RequestHandler
    ) {
        (self.name, self.serveHost, self.handler) = (name, serveHost, handler)
        self.queue = DispatchQueue(label: "bulkhead.listener", target: queue)
        state = Lock(State(acceptors: acceptors))
    }

    deinit { cancel() }

    /// A description with the listener's name, and whether the listener is inactive, active or cancelled.
    public var debugDescription: String { "XPCListener(\(name ?? "anonymous"), \(state.withLock { $0.phase }))" }

    /// An endpoint that you can send to another process, so that the process can open sessions with this listener.
    public var endpoint: XPCEndpoint {
        state.withLock { state in
            if let endpoint = state.endpoint { return endpoint }
            do throws(SystemError) {
                var ends = try DescriptorPair.sockets()
                let acceptor = Acceptor(.endpoint(EndpointSocket(ends.takeFirst())))
                if let offers = state.offers { try acceptor.open(to: offers) }
                if state.phase != .cancelled { state.acceptors.append(acceptor) }
                state.endpoint = XPCEndpoint(.success(OpenFile(ends.takeSecond())))
                return state.endpoint!
            } catch {
                return XPCEndpoint(.failure(error))
            }
        }
    }

    /// Activates the listener, so that it takes requests for sessions.
    ///
    /// Activating a listener that is already active does nothing.
    ///
    /// - Throws: ``XPCRichError`` if the listener has been cancelled, or if a system call fails.
    public func activate() throws {
        // The handler keeps the listener, and `cancel` lets go of the handler.
        let decide: RequestHandler = { [self] request in
            state.withLock { $0.phase } == .active
                ? handler(request) : request.reject(reason: "The listener was cancelled.")
        }
        let isFirst = try state.withLock { state in
            if state.phase == .active { return false }
            guard state.phase == .inactive else {
                throw XPCRichError(BulkheadError(code: .sessionClosed, message: "The listener has been cancelled."))
            }
            do throws(SystemError) {
                let offers = SessionOffers(
                    limits: Limits(), loop: try EventLoop.shared(), queue: queue, handler: decide)
                for acceptor in state.acceptors { try acceptor.open(to: offers) }
                (state.phase, state.offers) = (.active, offers)
            } catch {
                throw XPCRichError(BulkheadError(failedTo: "activate the listener", cause: error))
            }
            return true
        }
        if isFirst { serveHost?(queue, decide) }
    }

    /// Stops taking requests, and frees the listener's name.
    ///
    /// Sessions that the listener has already accepted stay open. A cancelled listener can't be activated again.
    public func cancel() {
        let (acceptors, _) = state.withLock { state in
            state.phase = .cancelled
            return (exchange(&state.acceptors, with: []), state.offers.take())
        }
        for acceptor in acceptors { acceptor.close() }
    }
}
