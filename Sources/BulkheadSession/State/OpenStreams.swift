internal import BulkheadLinux
internal import BulkheadManifest
internal import BulkheadWire

/// A connection's streams. Each is open from the message that carries it until its producer's last frame.
struct OpenStreams {
    private struct Incoming {
        let inlet: Inlet
        /// When its producer, having been told to stop, counts as stuck.
        var overdue: Instant = .never
    }

    private var inlets: [StreamID: Incoming] = [:]
    private var outlets: [StreamID: Outlet] = [:]
    /// The arguments that have been given credit, and that lift their calls' deadlines.
    private var beingRead: Set<StreamID> = []
    /// Outlets that are to be told to stop, once no lock is held.
    var stopping: [Outlet] = []

    var isEmpty: Bool { inlets.isEmpty && outlets.isEmpty }
    var producers: [Cancellation] { outlets.values.map(\.cancellation) }

    // MARK: Those that the peer produces

    func hasRoom(forIncoming count: Int) -> Bool { count == 0 || inlets.count + count <= Limits.mostOpenStreams }

    mutating func openInlets(of frame: Frame, window: Credit) {
        guard frame.streamCount > 0, let first = frame.envelope.firstStream else { return }
        let opened = (0..<frame.streamCount).map { Inlet(first[$0], window: window) }
        for inlet in opened { inlets[inlet.id] = Incoming(inlet: inlet) }
        if frame.body.attachments == nil { frame.body.attachments = Attachments() }
        frame.body.attachments?.streams = opened
    }

    func inlet(_ id: StreamID) -> Inlet? { inlets[id]?.inlet }

    mutating func removeInlet(_ id: StreamID) -> Inlet? { inlets.removeValue(forKey: id)?.inlet }

    /// Returns false if it has ended, or has been told to stop already.
    mutating func stopInlet(_ id: StreamID, overdue: Instant) -> Bool {
        guard inlets[id]?.overdue == .never else { return false }
        inlets[id]?.overdue = overdue
        return true
    }

    mutating func expire(at now: Instant, into expiry: inout OutgoingCalls.Expiry) {
        for id in inlets.keys {
            if inlets[id]!.overdue.endsGrace(at: now) {
                expiry.overdueMethod = "a stream"
            } else {
                expiry.next = min(expiry.next, inlets[id]!.overdue)
            }
        }
    }

    // MARK: Those that this side produces

    func hasRoom(forOutgoing count: Int) -> Bool { count == 0 || outlets.count + count <= Limits.mostOpenStreams }

    /// A message opens its streams as it is sent, and a cancel stops those of its call.
    mutating func willSend(_ frame: Frame) {
        if case .cancel(let session, let call) = frame.envelope { stopArguments(of: call, in: session) }
        guard frame.streamCount > 0, let first = frame.envelope.firstStream else { return }
        for case (let index, let source as StreamSource) in frame.body.attachments!.streams.enumerated() {
            outlets[first[index]] = Outlet(first[index], source: source)
        }
    }

    func outlet(_ id: StreamID) -> Outlet? { outlets[id] }

    func hasOutlet(_ id: StreamID) -> Bool { outlets.index(forKey: id) != nil }

    /// Returns whether its call's deadline is now to be lifted.
    mutating func noteCredit(for outlet: Outlet) -> Bool {
        !outlet.id.isOfReply && outlet.callTime != nil && beingRead.insert(outlet.id).inserted
    }

    /// Returns how long its call now has, if this was the last of the call's streams that was being read.
    mutating func removeOutlet(_ id: StreamID) -> Duration? {
        guard let outlet = outlets.removeValue(forKey: id), beingRead.remove(id) != nil else { return nil }
        return arguments(of: id.call, in: id.session).contains { beingRead.contains($0.id) } ? nil : outlet.callTime
    }

    /// The open streams among the arguments of one of this side's calls.
    private func arguments(of call: CallID, in session: SessionID) -> [Outlet] {
        let first = StreamID(session: session, call: call, isOfReply: false)
        return outlets.isEmpty ? [] : (0..<Limits.mostStreams).compactMap { outlets[first[$0]] }
    }

    mutating func stopArguments(of call: CallID, in session: SessionID) { stopping += arguments(of: call, in: session) }

    // MARK: Both

    mutating func removeAll(in session: SessionID) -> (inlets: [Inlet], outlets: [Outlet]) {
        let ended = (inlets.filter { $0.key.session == session }, outlets.filter { $0.key.session == session })
        for id in ended.0.keys { inlets[id] = nil }
        for id in ended.1.keys { _ = removeOutlet(id) }
        return (ended.0.values.map(\.inlet), Array(ended.1.values))
    }
}
