internal import BulkheadRuntime
internal import BulkheadSystem

/// What one connection to a listener is using: its socket, and its sessions until their last handlers have run.
package final class ClientRecord: Sendable {
    private struct State {
        /// Nil once it has ended.
        var connection: Connection?
        var undecided: Int = 0
        var unfinished: Int = 0
        var wasRejected: Bool = false
    }

    /// How long a new client has to open a session, before it may lose its place to another.
    private static let grace: Duration = .seconds(1)

    private let arrival: Instant = .now
    private let state: Lock<State> = Lock(State())

    package init() {}

    var unfinishedSessions: Int { state.withLock { $0.unfinished } }
    var isGone: Bool { state.withLock { $0.connection == nil && $0.undecided == 0 && $0.unfinished == 0 } }

    /// Whether it has no session, and no reason to expect one. Asking again after a rejection is no such reason.
    var isIdle: Bool {
        arrival + Self.grace <= .now
            && state.withLock { $0.connection != nil && $0.unfinished == 0 && ($0.undecided == 0 || $0.wasRejected) }
    }

    func connect(_ connection: Connection) { state.withLock { $0.connection = connection } }

    func disconnect(_ reason: BulkheadError) { state.withLock { $0.connection.take() }?.close(reason) }

    func sessionOffered() { state.withLock { $0.undecided += 1 } }

    func sessionDecided(isAccepted: Bool) {
        state.withLock { state in
            state.undecided -= 1
            if isAccepted { state.unfinished += 1 } else { state.wasRejected = true }
        }
    }

    func sessionFinished() { state.withLock { $0.unfinished -= 1 } }
}
