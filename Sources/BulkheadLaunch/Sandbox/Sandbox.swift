internal import BulkheadLinux
internal import BulkheadManifest
internal import BulkheadSession
internal import CBulkheadLinux
internal import Glibc

/// What the kernel needs to confine one launch: a Landlock ruleset and a seccomp program.
struct Sandbox: ~Copyable {
    let ruleset: Descriptor
    let filter: [UInt8]

    /// Throws `BulkheadError` if the kernel can't enforce it.
    init(for helper: HelperDescription, libraryPath: String?, temporaryFolder: String?) throws {
        let version = try Self.landlockVersion(helperName: helper.name)
        let calls = SystemCallPolicy(level: helper.policy.sandbox, signalsAreScoped: version >= 6)
        let filter = try SeccompFilter.program(for: calls)
        let files = try FilePolicy(for: helper, libraryPath: libraryPath, temporaryFolder: temporaryFolder)
        let ruleset = Descriptor(
            owning: try systemCall("landlock_create_ruleset") { bulkhead_landlock_create(version) })
        for rule in files.rules {
            do {
                try systemCall("landlock_add_rule \(rule.path)") {
                    bulkhead_landlock_allow(ruleset.number, version, rule.path, rule.access, rule.followsLink)
                }
            } catch {
                // What the host can't reach, the helper couldn't either.
                guard [ENOENT, ENOTDIR, EACCES, ELOOP].contains(error.number) else { throw error }
            }
        }
        self.ruleset = ruleset
        self.filter = filter
    }

    private static func landlockVersion(helperName: String) throws(BulkheadError) -> Int32 {
        do {
            return try systemCall("landlock_create_ruleset") { bulkhead_landlock_version() }
        } catch {
            let advice =
                error.number == EOPNOTSUPP
                ? "Landlock is turned off. Add 'landlock' to the kernel's lsm= parameter."
                : "Landlock is not available. It needs Linux 5.13 or later and, in a container, a seccomp profile that "
                    + "allows the landlock_* calls."
            throw BulkheadError(
                code: .sandboxUnavailable, message: "Can't confine the helper '\(helperName)' (\(error)). \(advice)",
                cause: error)
        }
    }
}
