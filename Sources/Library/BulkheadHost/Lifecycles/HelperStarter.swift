internal import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// Starts the processes of one extension, and holds off while they keep dying at start.
final class HelperStarter: Sendable {
    private static let all: Lock<[AppExtensionIdentity: HelperStarter]> = Lock([:])

    private let point: PointRecord
    let registry: HelperRegistry
    private let identity: AppExtensionIdentity
    private let backoff: Lock<Backoff> = Lock(Backoff())
    private let sharedSupply: Lock<(any HelperSupply)?> = Lock(nil)

    static func of(_ identity: AppExtensionIdentity, point: PointRecord) -> HelperStarter {
        // A folder is granted to one client, and not to every client of the extension.
        guard identity.chosenFolder == nil else { return HelperStarter(identity, point: point) }
        return all.withLock { all in
            if all[identity] == nil { all[identity] = HelperStarter(identity, point: point) }
            return all[identity]!
        }
    }

    private init(_ identity: AppExtensionIdentity, point: PointRecord) {
        (self.identity, self.point) = (identity, point)
        registry = HelperRegistry.of(point: identity.extensionPointIdentifier)
    }

    /// The one that all of this process's clients share or, for `.perClient` or a granted folder, a new one.
    func supply() -> any HelperSupply {
        func make() -> any HelperSupply { point.policy.pool.map { HelperPool(self, pool: $0) } ?? HelperSlot(self) }
        if identity.chosenFolder != nil, point.policy.pool != nil,
            let pool = Self.of(identity.withoutFolder, point: point).supply() as? HelperPool
        {
            return FolderShare(of: pool, starter: self)
        }
        if point.policy.lifecycle == .perClient || identity.chosenFolder != nil { return make() }
        return sharedSupply.withLock { supply in
            if supply == nil { supply = make() }
            return supply!
        }
    }

    /// It blocks. `onExit` is called on the event loop when the process has gone, unless this throws.
    func start<Claim>(
        onExit: @escaping @Sendable (RunningHelper) -> Void = { _ in }, claim: (RunningHelper) -> Claim?
    ) throws(BulkheadError) -> (RunningHelper, Claim) {
        if let refusal = backoff.withLock({ $0.refusal(at: .now) }) { throw refusal }
        return try Upgrade.waitOut(of: identity.executable, isSeparate: identity.isSeparate) {
            files throws(BulkheadError) in try launch(from: files, onExit: onExit, claim: claim)
        }
    }

    private func launch<Claim>(
        from files: FileSnapshot, onExit: @escaping @Sendable (RunningHelper) -> Void, claim: (RunningHelper) -> Claim?
    ) throws(BulkheadError) -> (RunningHelper, Claim) {
        let began = Instant.now
        var description = try identity.admit(to: point)
        description.tighterLimits = registry.limits
        let (helper, claimed) = try RunningHelper.launch(description, files: files, claim: claim) {
            [self] helper, milestone in
            switch milestone {
            case .started:
                registry.add(helper, identity: identity)
            case .ready:
                backoff.withLock { $0 = Backoff() }
            case .failedToStart(let error):
                if !files.hasChanged { backoff.withLock { $0.noteFailure(error, ofStartAt: began, now: .now) } }
            case .exited(let reason, let exit, let usage):
                // Its pool may start another at once, and the two must not both be listed.
                registry.remove(helper, reason: reason, exit: exit, usage: usage)
                onExit(helper)
            }
        }
        if registry.limits != description.tighterLimits { helper.replace() }
        if identity.isSeparate { PointWatcher.follow(point) }
        return (helper, claimed)
    }
}
