internal import BulkheadLinux
internal import BulkheadManifest
internal import CBulkheadLinux

/// The files that a confined helper may use. A path that doesn't exist is skipped.
struct FilePolicy {
    struct Rule {
        var path: String
        var access: bulkhead_access
        var followsLink: Bool = true

        /// What follows the `~`, if the path is in the home directory.
        var pathInHome: String? { path.hasPrefix("~/") ? String(path.dropFirst()) : nil }
    }

    private(set) var rules: [Rule] = []

    /// `libraries` are the files or folders that the loader reads.
    init(for helper: HelperDescription, loader: String?, libraries: [String], asRoot: Bool) throws(SystemError) {
        allow(.run, [helper.executable] + (loader.map { [$0] } ?? []))
        allow(.read_files, libraries + [LibraryCache.path])
        // libdispatch reads /proc/<thread>/stat and traps if it can't. Other processes' memory, descriptors and
        // environment stay closed, since the helper has no capabilities and Landlock bars it from tracing them.
        allow(.read_files, ["/proc"])
        // How many processors there are, and of what kind.
        allow(.read, ["/sys/devices/system/cpu"])
        allow(.read_files, ["/dev/zero", "/dev/random", "/dev/urandom"])
        allow(.write, ["/dev/null"])

        rules += helper.resourceFolders.map { Rule(path: $0, access: .read, followsLink: false) }
        if helper.policy.sandbox == .standard {
            allow(.run, ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt"])
            allow(.read, ["/proc", "/sys", "/var/cache/fontconfig"])
            // Root owns the secrets in /etc, and so could read them even with no capabilities.
            allow(.read, asRoot ? try Self.publicParts(of: "/etc") ?? ["/etc"] : ["/etc"])
        }
        for permission in helper.policy.permissions {
            switch permission.kind {
            case .readPath: allow(.read, [permission.subject])
            }
        }
    }

    private mutating func allow(_ access: bulkhead_access, _ paths: [String]) {
        rules += paths.map { Rule(path: $0, access: access) }
    }

    /// The largest parts of a folder in which every user may read everything, or nil if that is all of it.
    private static func publicParts(of folder: String) throws(SystemError) -> [String]? {
        var parts: [String] = []
        var isWhole = true
        for name in try Files.names(in: folder) {
            let path = "\(folder)/\(name)"
            guard let status = try? FileStatus(path: path, followingLinks: false), !status.isLink else { continue }
            let inner = status.isReadableByAll ? (status.isDirectory ? try publicParts(of: path) : nil) : []
            parts += inner ?? [path]
            isWhole = isWhole && inner == nil
        }
        return isWhole ? nil : parts
    }
}
