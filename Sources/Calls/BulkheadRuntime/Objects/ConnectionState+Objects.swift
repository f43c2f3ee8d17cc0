internal import BulkheadManifest
internal import BulkheadSystem

/// Something of this side's that the peer can call.
enum Export: Sendable {
    case object(ObjectServer)
    case host(CallbackHost.Loan)

    var handler: (any SessionHandler)? {
        switch self {
        case .object(let server): server
        case .host(let loan): loan.handler.withLock { $0 }
        }
    }
}

/// The objects of one session. The connection's lock guards them.
struct SessionObjects: ~Copyable {
    var exports: NumberedTable<ObjectID, Export> = NumberedTable()
    var lastExport: ObjectID = 0
    /// Nil until it is needed.
    var imports: Imports?
    /// How many of the peer's objects have arrived, and have not been released in a frame.
    var importCount: Int = 0
    /// For each object of the peer's next message, the object of this side's that it is, or nil if it is the peer's.
    var returning: [ObjectServer?] = []
}

/// The objects of all of a connection's sessions, which the limit applies to.
struct ObjectCounts {
    /// The most of the peer's that this side holds, and the most of this side's that the peer does.
    var ownLimit: Int = Limits.mostObjects
    var peerLimit: Int = 0
    var exported: Int = 0
    var imported: Int = 0
    var returning: Int = 0
    /// Where the releases end that may not have left yet. The peer can't have seen those, so their objects still count;
    /// otherwise one that never reads could have releases pile up here without end.
    var releaseEnds: Queue<(end: Int, count: Int)> = Queue()
    var unsentReleases: Int = 0
}

extension Session {
    /// With the connection's lock held.
    var imports: Imports {
        let imports = objects.imports ?? Imports(of: self)
        objects.imports = imports
        return imports
    }

    /// Has the peer's objects keep `lease` from now on, for as long as any of them is held. The session itself doesn't.
    package func leaseToObjects(_ lease: any AnyObject & Sendable) {
        connection.guarded.withLock { _ in imports.setLease(lease) }
    }

    /// For a helper that must get one call at a time, even from callers who hold its objects.
    package func makeCallsTakeTurns() { connection.guarded.withLock { _ in takesTurns = true } }
}

/// The rules for objects.
extension ConnectionState {
    /// An envelope has room for this many numbers of the greatest length.
    private static let objectsPerFrame: Int = 1024

    /// Whether either side holds an object of the other's in this session. A host whose client has gone doesn't count.
    func holdsObjects(in session: Session) -> Bool {
        session.objects.importCount > 0
            || objects.peerLimit > 0 && session.objects.exports.contains { $0.handler != nil }
    }

    // MARK: Handing objects out

    /// Why a message with these objects can't be sent, if it can't.
    @inline(__always)
    func objectError(for body: Bytes, withHost: Bool = false, in session: Session) -> BulkheadError? {
        body.attachments == nil && !withHost ? nil : objectError(body.attachments?.objects ?? [], withHost, session)
    }

    private func objectError(_ references: [ObjectReference], _ withHost: Bool, _ session: Session) -> BulkheadError? {
        guard objects.peerLimit > 0 else {
            guard !references.isEmpty else { return nil }
            return BulkheadError(
                code: .encodingFailed,
                message: "Can't send an object or a closure, because the other side takes none. A helper in C or "
                    + "Python takes none, and nor does a program that was built with an earlier Bulkhead.")
        }
        let count = references.count { $0.homeID(in: session) == nil } + (withHost ? 1 : 0)
        guard objects.exported + count > objects.peerLimit else { return nil }
        return BulkheadError(
            code: .overloaded,
            message: "The other side would hold more than \(objects.peerLimit) objects and closures. It has to release "
                + "some first.")
    }

    /// Comes just before the frame with this body, which `objectError` has passed.
    @inline(__always)
    mutating func exportObjects(of body: Bytes, in session: Session) -> ObjectRange {
        sendReleases(in: session)
        guard let references = body.attachments?.objects, !references.isEmpty else { return ObjectRange() }
        return export(references, in: session)
    }

    private mutating func export(_ references: [ObjectReference], in session: Session) -> ObjectRange {
        let range = ObjectRange(first: session.objects.lastExport + 1, count: references.count)
        let homeIDs = references.map { $0.homeID(in: session) ?? 0 }
        if homeIDs.contains(where: { $0 != 0 }) { send(homeIDs) { .returning(session.id, $0) } }
        for (reference, homeID) in zip(references, homeIDs) where homeID == 0 {
            _ = add(.object(reference.server!), to: session)
        }
        return range
    }

    /// Returns the number by which the peer calls it back.
    mutating func export(_ host: CallbackHost, in session: Session) -> ObjectID {
        guard objects.peerLimit == 0 else { return add(.host(host.loan), to: session) }
        if session.objects.exports[host.lastingID] == nil {
            session.objects.exports.add(.host(host.loan), forKey: host.lastingID)
            host.noteLastingExport(in: session)
        }
        return host.lastingID
    }

    private mutating func add(_ export: Export, to session: Session) -> ObjectID {
        session.objects.lastExport += 1
        session.objects.exports.add(export, forKey: session.objects.lastExport)
        objects.exported += 1
        return session.objects.lastExport
    }

    mutating func releasesArrived(_ ids: [ObjectID], takingTurn: Bool, in session: Session, now: Instant)
        throws(BulkheadError)
    {
        var servers: [ObjectServer] = []
        defer {
            if !servers.isEmpty {
                if takingTurn { session.releasesInTurn += 1 }
                effects.append(.releaseOnLoop(Released(servers, holdingCallsOf: takingTurn ? session : nil)))
            }
        }
        for id in ids {
            guard objects.peerLimit > 0, let export = session.objects.exports.removeValue(forKey: id) else {
                throw .violation("it released object \(id), which it doesn't hold")
            }
            objects.exported -= 1
            if case .object(let server) = export { servers.append(server) }
        }
        lastUse = now
    }

    fileprivate mutating func releaseHasHadItsTurn(in session: Session, now: Instant) {
        session.releasesInTurn -= 1
        if session.releasesInTurn == 0, !isHoldingCalls { deliverHeldCalls(of: session, now: now) }
    }

    mutating func returningArrived(_ ids: [ObjectID], in session: Session) throws(BulkheadError) {
        guard objects.returning + ids.count <= objects.ownLimit else { throw tooManyObjects }
        for id in ids {
            var server: ObjectServer?
            if case .object(let found) = session.objects.exports[id] { server = found }
            guard id == 0 || server != nil else {
                throw .violation("it passed back object \(id), which it doesn't hold")
            }
            session.objects.returning.append(server)
            objects.returning += 1
        }
    }

    // MARK: Taking the peer's objects

    /// Attaches them to the body, whose release then releases those that nothing has decoded.
    mutating func importObjects(_ range: ObjectRange, into body: Bytes, origin: CallID = 0, in session: Session)
        throws(BulkheadError)
    {
        let returning = exchange(&session.objects.returning, with: [])
        objects.returning -= returning.count
        if !returning.isEmpty { release(returning) }
        guard returning.isEmpty || returning.count == range.count else {
            throw .violation("it listed \(returning.count) objects for a message that has \(range.count)")
        }
        try countImports(range.count - returning.count { $0 != nil }, in: session)
        let attachments = body.attachments ?? Attachments()
        body.attachments = attachments
        var id = range.first
        attachments.objects = (0..<range.count).map { index in
            if !returning.isEmpty, let server = returning[index] { return ObjectReference(server: server) }
            defer { id &+= 1 }
            return ObjectReference(imported: session.imports.add(id, origin: origin))
        }
    }

    mutating func importHost(of call: IncomingCall) throws(BulkheadError) {
        try countImports(1, in: call.session)
        call.host = call.session.imports.add(call.caller, origin: call.id)
    }

    private mutating func countImports(_ count: Int, in session: Session) throws(BulkheadError) {
        while let release = objects.releaseEnds.first, mayHaveLeft(release.end) {
            objects.unsentReleases -= objects.releaseEnds.popFirst()!.count
        }
        guard objects.imported + objects.unsentReleases + count <= objects.ownLimit else { throw tooManyObjects }
        objects.imported += count
        session.objects.importCount += count
    }

    private var tooManyObjects: BulkheadError { .violation("it sent more than \(objects.ownLimit) objects") }

    @inline(__always)
    mutating func sendReleases(in session: Session) {
        // A `deinit` is no more thread-safe than the calls are.
        if session.takesTurns, !session.sent.isEmpty { return }
        if let ids = session.objects.imports?.takeReleased() { sendReleases(of: ids, in: session) }
    }

    private mutating func sendReleases(of ids: [ObjectID], in session: Session) {
        objects.imported -= ids.count
        session.objects.importCount -= ids.count
        // A peer that takes no objects sends only hosts, and doesn't expect them back.
        guard objects.peerLimit > 0, !isClosed, !ids.isEmpty else { return }
        send(ids) { .release(session.id, $0, takesTurn: session.takesTurns) }
        objects.releaseEnds.append((output.queuedBytes, ids.count))
        objects.unsentReleases += ids.count
    }

    private mutating func send(_ ids: [ObjectID], as envelope: ([ObjectID]) -> Envelope) {
        guard ids.count > Self.objectsPerFrame else { return send(envelope(ids)) }
        for start in stride(from: 0, to: ids.count, by: Self.objectsPerFrame) {
            send(envelope(Array(ids[start...].prefix(Self.objectsPerFrame))))
        }
    }

    // MARK: The end

    mutating func endObjects(in session: Session, reason: BulkheadError) {
        session.objects.imports?.end(reason)
        objects.imported -= exchange(&session.objects.importCount, with: 0)
        objects.returning -= session.objects.returning.count
        let exports = exchange(&session.objects.exports, with: NumberedTable()).values
        if objects.peerLimit > 0 { objects.exported -= exports.count }
        let servers = exports.compactMap { if case .object(let server) = $0 { server } else { nil } }
        let returning = exchange(&session.objects.returning, with: []).compactMap { $0 }
        if !servers.isEmpty || !returning.isEmpty { effects.append(.releaseOnLoop(Released(servers + returning))) }
        endOneWayCalls(in: session)
    }
}

/// Objects on their way to the event loop, where their `deinit` may take its time.
final class Released: Sendable {
    private let values: Lock<[any Sendable]>
    private let waitingSession: Session?

    init(_ values: [any Sendable], holdingCallsOf session: Session? = nil) {
        self.values = Lock(values)
        waitingSession = session
    }

    func drop() {
        _ = values.withLock { exchange(&$0, with: []) }
        guard let waitingSession else { return }
        waitingSession.connection.update { $0.releaseHasHadItsTurn(in: waitingSession, now: .now) }
    }
}

extension ObjectReference {
    /// The peer's number for it, if it is that peer's own.
    fileprivate func homeID(in session: Session) -> ObjectID? {
        imported.flatMap { $0.imports === session.objects.imports ? $0.id : nil }
    }
}
