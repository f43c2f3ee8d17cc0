/// How the helpers of an extension point are run. Every launcher works from this one value.
package struct Policy: Codable, Hashable, Sendable {
    package var sandbox: SandboxLevel = .standard
    /// Why the helper has no sandbox, if it has none.
    package var unconfinedReason: String?
    package var lifecycle: Lifecycle = .perHost
    /// For the lifecycles that give each call a process to itself.
    package var pool: Pool?
    /// For `.perClient`, if its definition sets the cap on its processes or the calls that may wait for one.
    package var clientCap: Pool?
    /// True or nil.
    package var forksFromTemplate: Bool?
    /// In a definition, the most that a helper may have. Once `granting` has been applied, what one does have.
    package var permissions: [Permission] = []
    /// If there are any, a helper must be signed with one of them.
    package var signingKeys: [String]?
    package var resources: Resources = Resources()
    package var callTimeoutMilliseconds: Int = 60_000
    package var idleTimeoutMilliseconds: Int = 30_000
    package var streamGraceMilliseconds: Int?
    package var limits: Limits = Limits()

    package init() {}

    package var callTimeout: Duration { .milliseconds(callTimeoutMilliseconds) }
    package var idleTimeout: Duration { .milliseconds(idleTimeoutMilliseconds) }

    package func subjects(of kind: Permission.Kind) -> [String] {
        permissions.filter { $0.kind == kind }.map(\.subject)
    }

    package func allows(_ kind: Permission.Kind) -> Bool { permissions.contains { $0.kind == kind } }

    package var hasTemporaryFolder: Bool { sandbox == .standard || sandbox == .enhanced && allows(.temporaryFolder) }

    /// How many forks have room in the limits that the kernel keeps for a template and its forks together.
    package var mostForks: Int { forksFromTemplate == true ? (pool ?? clientCap)?.size ?? 256 : 0 }

    /// The names of the variables that the host passes on.
    package var passedVariables: [String] {
        permissions.filter { $0.kind == .environmentVariable && $0.value == nil }.map(\.subject)
    }

    /// Under systemd, a shared helper has no one host to start other points' helpers for it, and so has a unit for that.
    package var needsBroker: Bool { lifecycle == .shared && permissions.contains { $0.point != nil } }

    /// The longest that a shared service takes to stop.
    package var stopMilliseconds: Int {
        max(callTimeoutMilliseconds, streamGraceMilliseconds ?? Self.usualStreamGraceMilliseconds)
            + callTimeoutMilliseconds
    }

    /// Only what a host and a unit have to agree on: no limit, timeout, reason or size of a pool.
    package var confinement: Policy {
        var part = Policy()
        part.sandbox = sandbox
        part.lifecycle = lifecycle == .shared ? .shared : .perHost
        part.forksFromTemplate = forksFromTemplate
        part.signingKeys = signingKeys?.sorted()
        part.permissions = permissions.map { permission in
            var permission = permission
            permission.reason = ""
            return permission
        }.sorted { canonicalJSON($0) < canonicalJSON($1) }
        return part
    }

    /// Installed units carry this, so that a host notices one that was written from another definition.
    package var confinementHash: String { canonicalJSON(confinement).stableHash }
}

package enum Lifecycle: String, Codable, Sendable {
    case perHost
    /// Under systemd, one service for all hosts.
    case shared
    case perClient
    case perCall
    case pool
}

package struct Pool: Codable, Hashable, Sendable {
    /// The most processes at once. Nil for the lifecycle's default.
    package var size: Int?
    /// How many calls may wait for one.
    package var queue: Int = 1024
    /// How many calls a process serves before it is replaced.
    package var callsPerHelper: Int?
    /// How many processes are kept ready. Nil for one, which in a pool only takes the place of one that is spent.
    package var spares: Int?

    package static let sizes: ClosedRange<Int> = 1...1000

    package init() {}
}

package enum SandboxLevel: String, Codable, Sendable {
    case enhanced
    case standard
    case unconfined
}

extension Policy {
    package static let usualStreamGraceMilliseconds: Int = 1000

    /// How long other calls may go on in a helper that has a stuck one.
    package static let retirementGrace: Duration = .seconds(5)
}
