internal import BulkheadLinux
internal import BulkheadManifest
package import BulkheadWire

/// How a call ended, for its caller. The rare cases are boxed, to keep a reply cheap to pass on.
package enum CallOutcome: Sendable {
    case reply(Bytes)
    indirect case failure(FailureHeader, Bytes)
    case cancelled
    /// It failed on this side, or got no answer.
    indirect case error(BulkheadError)
}

/// A caller to be told, once no lock is held.
struct Completion {
    let waiter: Waiter
    let outcome: CallOutcome

    func deliver() { waiter.deliver(outcome) }
}

struct StartedCall {
    /// For cancelling it. It is also its number on the wire, unless a nested call overtakes it.
    let id: CallID
    /// Whether it is its session's only call in flight.
    let isAlone: Bool
}

/// The frames that a connection has decided to send, numbered in order.
struct FrameQueue {
    var pending: [Frame] = []
    private(set) var count: Int = 0

    /// Returns the frame's number.
    @discardableResult @inline(__always)
    mutating func send(_ envelope: consuming Envelope, body: consuming Bytes = .empty) -> Int {
        pending.append(Frame(envelope, body: body))
        count += 1
        return count - 1
    }

    /// For a frame that goes straight to the transport, while none is pending.
    mutating func countDirectFrame() { count += 1 }
}

/// The calls that this side has made in one session and that have not had their final frame.
struct OutgoingCalls {
    private struct Unsent {
        let header: CallHeader
        let body: Bytes
        let waiter: Waiter
    }

    private struct Sent {
        let header: CallHeader
        var deadline: Instant
        let load: Load
        let frameNumber: Int
        /// Nil once the caller has given up. The call keeps its place in the window until its final frame.
        var waiter: Waiter?
        /// Set when its deadline is seen to have passed, which is when its handler is told.
        var graceEnd: Instant?
        var isOverdue: Bool = false
        var formerID: CallID?
    }

    /// How long a call that has timed out may run on before its handler counts as stuck.
    static let overdueDelay: Duration = .seconds(1)

    /// How long the handler of a cancelled call with no deadline has to finish.
    static let cancelledCallTime: Duration = .seconds(60)

    private let session: SessionID
    private var lastID: CallID = 0
    /// No call up to this one is still unsent.
    private var lastOffered: CallID = 0
    private var unsent: [CallID: Unsent] = [:]
    private var sent: NumberedTable<CallID, Sent> = NumberedTable()
    private var inFlight: Load = Load()
    private var lastSent: CallID = 0
    /// Numbers rise on the wire, so a call that has been overtaken is sent under a new one.
    private var renumbered: [CallID: CallID] = [:]

    init(session: SessionID) { self.session = session }

    var isEmpty: Bool { sent.isEmpty && unsent.isEmpty }

    /// `window` is nil until the peer has granted one.
    mutating func start(
        _ header: CallHeader, body: Bytes, waiter: Waiter, window: Limits?, frames: inout FrameQueue
    ) throws(BulkheadError) -> StartedCall {
        lastID += 1
        let (id, call) = (lastID, Unsent(header: header, body: body, waiter: waiter))
        if header.parent != 0, let window {
            // The calls that fill the window may be waiting for this one, so it can't wait for them.
            guard inFlight.allows(Load(body), in: window, isNested: true) else {
                throw BulkheadError(
                    code: .overloaded,
                    message: "'\(header.method)' is a nested call, and the call window and its reserve are full.")
            }
            send(call, as: id, frames: &frames)
        } else if unsent.isEmpty, let window, inFlight.allows(Load(body), in: window, isNested: false) {
            send(call, as: id, frames: &frames)
        } else {
            if unsent.isEmpty { lastOffered = id - 1 }
            unsent[id] = call
        }
        return StartedCall(id: id, isAlone: sent.count == 1 && unsent.isEmpty)
    }

    /// Sends, oldest first, the waiting calls that now fit.
    mutating func sendWaiting(window: Limits, frames: inout FrameQueue) {
        while !unsent.isEmpty {
            let id = lastOffered + 1
            if let call = unsent[id] {
                guard inFlight.allows(Load(call.body), in: window, isNested: call.header.parent != 0) else { return }
                unsent[id] = nil
                send(call, as: id, frames: &frames)
            }
            lastOffered = id
        }
    }

    private mutating func send(_ call: Unsent, as original: CallID, frames: inout FrameQueue) {
        if original < lastSent {
            lastID += 1
            renumbered[original] = lastID
        }
        let id = original < lastSent ? lastID : original
        lastSent = id
        let load = Load(call.body)
        inFlight += load
        let entry = Sent(
            header: call.header, deadline: Instant(nanoseconds: call.header.deadline), load: load,
            frameNumber: frames.send(.call(session, id, call.header), body: call.body), waiter: call.waiter,
            formerID: id == original ? nil : original)
        sent.add(entry, forKey: id)
    }

    /// The number on the wire of the call that was started as `id`.
    func current(_ id: CallID) -> CallID { renumbered[id] ?? id }

    /// Returns the caller, unless it has given up.
    mutating func finalFrameArrived(for id: CallID, hasLeft: (_ frameNumber: Int) -> Bool) throws(BulkheadError)
        -> Waiter?
    {
        guard let index = sent.index(of: id) else { throw .violation("it answered call \(id), which is not in flight") }
        // Otherwise a peer that guessed the numbers could keep the window open, and have calls pile up unread.
        guard hasLeft(sent[at: index].frameNumber) else {
            throw .violation("it answered call \(id) without reading it")
        }
        let call = sent.removeValue(forKey: id)!
        inFlight -= call.load
        if let former = call.formerID { renumbered[former] = nil }
        return call.waiter
    }

    /// Returns the caller, unless the call has already ended.
    mutating func abandon(_ id: CallID, frames: inout FrameQueue) -> Waiter? {
        if let call = unsent.removeValue(forKey: id) { return call.waiter }
        guard let waiter = sent[id]?.waiter else { return nil }
        sent[id]?.waiter = nil
        frames.send(.cancel(session, id))
        return waiter
    }

    /// Gives a call that has no deadline one. Returns whether it had none.
    mutating func limit(_ id: CallID, to instant: Instant) -> Bool {
        guard sent[id]?.deadline == .never else { return false }
        sent[id]?.deadline = instant
        return true
    }

    /// Unless its caller has given up.
    mutating func liftDeadline(of id: CallID) { if sent[id]?.waiter != nil { sent[id]?.deadline = .never } }

    struct Expiry {
        var completions: [Completion] = []
        /// The method of a call that has just become overdue.
        var overdueMethod: String?
        var next: Instant = .never
    }

    mutating func expire(at now: Instant, into expiry: inout Expiry, frames: inout FrameQueue) {
        func timeOut(_ id: CallID, method: String, wasSent: Bool) {
            guard let waiter = abandon(id, frames: &frames) else { return }
            let message = "'\(method)' timed out" + (wasSent ? "." : " before it could be sent.")
            let error = BulkheadError(code: .timedOut, message: message, mayHaveRun: wasSent)
            expiry.completions.append(Completion(waiter: waiter, outcome: .error(error)))
        }
        for (id, call) in unsent {
            let deadline = Instant(nanoseconds: call.header.deadline)
            if deadline <= now { timeOut(id, method: call.header.method, wasSent: false) }
            if deadline > now { expiry.next = min(expiry.next, deadline) }
        }
        for (id, call) in sent where !call.isOverdue {
            guard call.deadline <= now else {
                expiry.next = min(expiry.next, call.deadline)
                continue
            }
            timeOut(id, method: call.header.method, wasSent: true)
            var graceEnd = call.graceEnd ?? now + Self.overdueDelay
            if graceEnd.endsGrace(at: now) {
                sent[id]?.isOverdue = true
                expiry.overdueMethod = call.header.method
            } else {
                sent[id]?.graceEnd = graceEnd
                expiry.next = min(expiry.next, graceEnd)
            }
        }
    }

    /// Fails the unsent calls for which `error` returns one.
    mutating func failUnsent(_ error: (_ body: Bytes) -> BulkheadError?) -> [Completion] {
        unsent.keys.sorted().compactMap { id in
            guard let error = error(unsent[id]!.body) else { return nil }
            return Completion(waiter: unsent.removeValue(forKey: id)!.waiter, outcome: .error(error))
        }
    }

    mutating func failAll(with error: BulkheadError, mayHaveRun: (CallID, _ frameNumber: Int) -> Bool) -> [Completion] {
        let failed = exchange(&sent, with: NumberedTable()).sorted { $0.key < $1.key }.compactMap { id, call in
            call.waiter.map {
                Completion(waiter: $0, outcome: .error(error.marked(mayHaveRun: mayHaveRun(id, call.frameNumber))))
            }
        }
        (inFlight, renumbered) = (Load(), [:])
        return failed + failUnsent { _ in error.marked(mayHaveRun: false) }
    }
}
