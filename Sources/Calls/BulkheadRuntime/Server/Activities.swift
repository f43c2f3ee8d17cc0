package import BulkheadSystem

/// What keeps a helper from being idle, besides its calls.
///
/// A host decides when its helper is idle, so the helper tells it of each change with a call of its own. A host that
/// doesn't know the method refuses it, and nothing else changes.
package enum Activities {
    private struct State {
        var counts: [String: Int] = [:]
        /// Where they are announced: the latest session of typed calls, in a helper that has only one host.
        var session: Session?
        var observer: (@Sendable () -> Void)?
    }

    package static let method: String = "bulkhead.stay"
    private static let mostReasons: Int = 16
    private static let state: Lock<State> = Lock(State())

    package static var reasons: [String] { state.withLock { Array($0.counts.keys.sorted().prefix(mostReasons)) } }

    package static func change(_ reason: String, by step: Int) {
        let news = state.withLock { state -> (Session?, (@Sendable () -> Void)?)? in
            let count = state.counts[reason, default: 0] + step
            state.counts[reason] = count > 0 ? count : nil
            return count == max(step, 0) ? (state.session, state.observer) : nil
        }
        news?.0?.announceActivities()
        news?.1?()
    }

    package static func announce(in session: Session) {
        _ = state.withLock { exchange(&$0.session, with: session) }
        if !reasons.isEmpty { session.announceActivities() }
    }

    /// For a shared service, which decides for itself.
    package static func observe(_ observer: @escaping @Sendable () -> Void) {
        state.withLock { $0.observer = observer }
    }

    fileprivate static func reasons(for session: Session) -> [String] {
        state.withLock { $0.session === session } ? reasons : []
    }
}

extension Session {
    /// Tells the peer what the activities are now, if that has changed.
    func announceActivities() {
        connection.update { state in
            let reasons = Activities.reasons(for: self)
            guard exchange(&activities, with: reasons) != reasons else { return }
            let metadata = Dictionary(reasons.map { ($0, "") }) { first, _ in first }
            if let lastNotice, lastNotice.place == .unsent {
                lastNotice.metadata = metadata
                return
            }
            let call = OutgoingCall(CallHeader(method: Activities.method), body: .empty) { _ in }
            call.metadata = metadata
            call.begin(in: self)
            state.release(exchange(&lastNotice, with: call))
            // As a nested call it needn't wait for callbacks that fill the window. It waits only if they fill the reserve too.
            call.parent = CallHeader.parentElsewhere
            guard (try? state.start(call, in: self)) == nil else { return }
            call.parent = 0
            try? state.start(call, in: self)
        }
    }

    /// For a host: why its helper is not idle, apart from calls.
    package var helpersActivities: [String] {
        connection.guarded.withLock { guarded in
            guard guarded.state.objects.peerLimit > 0 else { return activities }
            let exports = objects.exports.values
            let hosts = exports.count { if case .host = $0 { $0.handler != nil } else { false } }
            let hasObjects =
                objects.importCount > 0 || exports.contains { if case .object = $0 { true } else { false } }
            return activities + (hosts > sent.values.count { $0.caller != 0 } ? ["a kept callback client"] : [])
                + (hasObjects ? ["held objects"] : [])
        }
    }
}

/// Serves a host's side of its typed calls. The only call that it takes is a helper's notice of its activities.
package final class ActivityListener: SessionHandler {
    package init() {}

    package func receive(_ call: IncomingCall) {
        guard call.method == Activities.method else { return CallRefuser().receive(call) }
        call.session.connection.guarded.withLock { _ in call.session.activities = call.metadata.keys.sorted() }
        call.reply(.empty)
    }

    package func sessionEnded(_ reason: BulkheadError) {}
}
