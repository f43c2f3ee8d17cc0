internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSession
internal import BulkheadWire
internal import Synchronization

/// This process's helpers. All clients and holders of one extension share one.
enum Helpers {
    /// Which helper is meant.
    enum Choice: Hashable {
        /// The only one that serves the point with this identifier.
        case only(point: String)
        case identity(AppExtensionIdentity)
    }

    /// A helper's own callbacks keep it for as long as it runs, and its descriptors close when they let go.
    private struct Entry {
        weak var helper: RunningHelper?
    }

    private static let attempts: Int = 5
    private static let entries: Mutex<[Choice: Entry]> = Mutex([:])
    /// Held while launching, so that callers who arrive together start one process. Calls to helpers that are already
    /// running don't wait for it.
    private static let launching: Mutex<Void> = Mutex(())

    /// Applies `claim` to the running helper, or to a new one if there is none or it returns nil. The policy is that of
    /// this program's own definition, unless one is given.
    static func claim<Claim>(
        _ choice: Choice, policy: Policy? = nil, _ claim: (RunningHelper) -> Claim?
    ) throws(BulkheadError) -> (RunningHelper, Claim) {
        func existing(_ choice: Choice) -> (RunningHelper, Claim)? {
            guard let helper = entries.withLock({ $0[choice]?.helper }) else { return nil }
            return claim(helper).map { (helper, $0) }
        }
        if let found = existing(choice) { return found }

        var result: (RunningHelper, Claim)?
        try launching.withLock { _ throws(BulkheadError) in
            result = existing(choice)
            if result != nil { return }
            // Found afresh for each launch, so that a rebuilt or moved helper takes effect.
            let identity = try identity(for: choice)
            result = existing(.identity(identity))
            if result == nil {
                let policy =
                    if let policy { policy } else { try OwnManifest.point(identity.extensionPointIdentifier).policy }
                result = try RunningHelper.launch(identity.description(under: policy), claim: claim)
            }
            let entry = Entry(helper: result?.0)
            entries.withLock { entries in
                entries[choice] = entry
                entries[.identity(identity)] = entry
            }
        }
        return result!
    }

    /// Makes a typed call. If its helper goes away before it can have run, it is offered to the next.
    nonisolated(nonsending) static func call(
        _ choice: Choice, _ header: CallHeader, body: Bytes, policy: Policy? = nil
    ) async throws(BulkheadError) -> CallOutcome {
        var attemptsLeft = attempts
        while true {
            let (helper, session) = try claim(choice, policy: policy) { $0.beginCall() }
            let outcome = await session.call(header, body: body)
            helper.endCall()
            if case .error(let error) = outcome, error.code == .timedOut, let delay = helper.startDelay {
                return .error(BulkheadError(code: .timedOut, message: "\(error.message) \(delay)"))
            }
            attemptsLeft -= 1
            guard case .error(let error) = outcome, !error.mayHaveRun, error.code != .timedOut,
                error.code != .messageTooLarge, attemptsLeft > 0, helper.isWorthReplacing
            else { return outcome }
        }
    }

    /// How the helper was launched if it is running, and otherwise how it would be.
    static func launcher(for choice: Choice) throws(BulkheadError) -> Launcher {
        if let helper = entries.withLock({ $0[choice]?.helper }), helper.acceptsCalls { return helper.launcher }
        let identity = try identity(for: choice)
        return try Launcher.choose(
            for: identity.description(under: OwnManifest.point(identity.extensionPointIdentifier).policy))
    }

    private static func identity(for choice: Choice) throws(BulkheadError) -> AppExtensionIdentity {
        switch choice {
        case .only(let point): try HelperSearch(for: OwnManifest.point(point)).only()
        case .identity(let identity): identity
        }
    }
}
