internal import BulkheadSystem

/// Where the calls of a proxy and its copies go: to one object in one session, and never anywhere else.
final class ObjectHandle: CallDestination {
    /// A message can't be encoded, because one of its objects has gone for this reason.
    struct Gone: Error {
        let reason: BulkheadError
    }

    /// Nil once the proxy has let go early.
    private let object: Lock<ImportedObject?>

    init(_ object: ImportedObject) { self.object = Lock(object) }

    func release() { _ = object.withLock { $0.take() } }

    func resolve() throws(BulkheadError) -> (object: ImportedObject, session: Session) {
        guard let object = object.withLock({ $0 }) else {
            throw BulkheadError(code: .misuse, message: "The object has been released with releaseRemoteReference().")
        }
        return (object, try object.imports.session())
    }

    func importForSending() throws(Gone) -> ImportedObject {
        do { return try resolve().object } catch { throw Gone(reason: error) }
    }

    /// The call and its streams keep the import, so that no frame names the object after its release.
    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        let (object, session) = try resolve()
        call.callee = object.id
        call.origin = object.origin
        call.parentCall = Serving.runningCall(on: session) ?? call.parentCall
        let outcome = await session.call(call)
        call.leaseStreams(object)
        outcome.leaseStreams(object)
        extendLifetime(object)
        return outcome
    }
}
