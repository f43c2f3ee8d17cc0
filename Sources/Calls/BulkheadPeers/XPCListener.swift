internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
public import Dispatch

/// Takes sessions from other processes, under a name or through an ``XPCEndpoint``.
///
/// An active listener keeps itself alive until it is cancelled.
public final class XPCListener: CustomDebugStringConvertible, Sendable {
    /// How a listener starts.
    public struct InitializationOptions: OptionSet, Sendable {
        /// The bits.
        public let rawValue: UInt64

        /// Options from their bits.
        public init(rawValue: UInt64) { self.rawValue = rawValue }

        /// It is active at once.
        public static let none: InitializationOptions = []
        /// Requests wait until ``XPCListener/activate()``.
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

    /// An anonymous listener, which is reached only through its ``endpoint``.
    ///
    /// `incomingSessionHandler` is called for one request at a time, on `targetQueue`.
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

    /// Its name, and whether it is inactive, active or cancelled.
    public var debugDescription: String { "XPCListener(\(name ?? "anonymous"), \(state.withLock { $0.phase }))" }

    /// Lets whoever is sent it open sessions with this listener.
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

    /// Starts taking requests. Activating twice does nothing more.
    ///
    /// - Throws: ``XPCRichError`` if it has been cancelled.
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

    /// Takes no more requests, and frees its name. Sessions that it has accepted carry on.
    public func cancel() {
        let (acceptors, _) = state.withLock { state in
            state.phase = .cancelled
            return (exchange(&state.acceptors, with: []), state.offers.take())
        }
        for acceptor in acceptors { acceptor.close() }
    }
}
