package import BulkheadWire
internal import Synchronization

/// A typed call that is ready to be sent on any session.
package struct OutgoingCall: Sendable {
    package let header: CallHeader
    package let body: Bytes
    /// Who takes the calls that its handler makes back.
    package var callee: Callee?
    /// The call that is waiting for this one, if that could be what keeps this one from being served.
    package var parent: IncomingCall?

    package init(_ header: CallHeader, body: Bytes) { (self.header, self.body) = (header, body) }

    /// Whether some of one of its streams has been read, so that sending it again would send only the rest.
    package var hasSpentStream: Bool {
        body.attachments?.streams.contains { ($0 as? StreamSource)?.isSpent == true } ?? false
    }

    /// Has each of its streams keep the lease until it ends.
    package func leaseStreams(_ lease: any Sendable) {
        for case let source as StreamSource in body.attachments?.streams ?? [] { source.keep(lease) }
    }
}

extension CallOutcome {
    package var hasStreams: Bool { if case .reply(let reply) = self { reply.streamCount > 0 } else { false } }

    /// Has each stream of the result keep the lease until just before its reader can see its end.
    package func leaseStreams(_ lease: any Sendable) {
        guard case .reply(let reply) = self else { return }
        for case let stream as ArrivedStream in reply.attachments?.streams ?? [] { stream.inlet.keep(lease) }
    }
}

/// Takes callbacks for a client, from the peers that the client has called, for as long as the client keeps it.
package final class Callee: Sendable {
    private static let lastID: Atomic<UInt64> = Atomic(0)

    let id: UInt64 = lastID.add(1, ordering: .relaxed).newValue
    let handler: any SessionHandler

    package init(_ handler: any SessionHandler) { self.handler = handler }
}

/// The callees that one session's peer may call.
struct Callees {
    private struct Entry {
        weak var callee: Callee?
    }

    private var entries: [UInt64: Entry] = [:]
    private var nextSweep: Int = 16

    subscript(id: UInt64) -> Callee? { entries[id]?.callee }

    /// Returns any that it has looked at, since this may be the last reference to one, and a lock may be held.
    mutating func add(_ callee: Callee) -> [Callee] {
        guard entries.updateValue(Entry(callee: callee), forKey: callee.id) == nil, entries.count >= nextSweep else {
            return []
        }
        let living = entries.values.compactMap(\.callee)
        entries = Dictionary(uniqueKeysWithValues: living.map { ($0.id, Entry(callee: $0)) })
        nextSweep = 2 * entries.count + 16
        return living
    }
}
