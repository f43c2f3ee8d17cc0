internal import BulkheadSystem
internal import Synchronization

/// The `host:` of a client. Each of the client's calls hands it to the helper as an object, which the helper can call
/// only for as long as the client keeps this.
package final class CallbackHost: Sendable {
    /// What the sessions' tables hold. It outlives the client, but is empty by then.
    final class Loan: Sendable {
        let handler: Lock<(any SessionHandler)?>

        fileprivate init(_ handler: any SessionHandler) { self.handler = Lock(handler) }
    }

    private static let lastID: Atomic<ObjectID> = Atomic(1 << 62)

    let loan: Loan
    /// Its number for peers that take no objects. They release nothing, so they get this one number in every call.
    let lastingID: ObjectID = lastID.add(1, ordering: .relaxed).newValue
    /// The sessions that have `lastingID` in their tables.
    private let lastingSessions: Lock<[Imports]> = Lock([])

    package init(_ handler: any SessionHandler) { loan = Loan(handler) }

    deinit {
        _ = loan.handler.withLock { $0.take() }
        for session in lastingSessions.withLock({ $0 }).compactMap({ try? $0.session() }) {
            session.connection.update { _ in _ = session.objects.exports.removeValue(forKey: lastingID) }
        }
    }

    func noteLastingExport(in session: Session) {
        lastingSessions.withLock { $0 = $0.filter { (try? $0.session()) != nil } + [session.imports] }
    }
}
