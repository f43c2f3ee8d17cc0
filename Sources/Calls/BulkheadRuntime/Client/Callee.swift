internal import Synchronization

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
    private var lastAdded: UInt64 = 0

    subscript(id: UInt64) -> Callee? { entries[id]?.callee }

    /// Returns any that it has looked at, since this may be the last reference to one, and a lock may be held.
    mutating func add(_ callee: Callee) -> [Callee]? {
        guard exchange(&lastAdded, with: callee.id) != callee.id,
            entries.updateValue(Entry(callee: callee), forKey: callee.id) == nil, entries.count >= nextSweep
        else { return nil }
        let living = entries.values.compactMap(\.callee)
        entries = Dictionary(uniqueKeysWithValues: living.map { ($0.id, Entry(callee: $0)) })
        nextSweep = 2 * entries.count + 16
        return living
    }
}
