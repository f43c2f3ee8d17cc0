internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLinux

/// The files that a confined helper may use. A path that doesn't exist is skipped.
package struct FilePolicy {
    struct Rule {
        var path: String
        var access: bulkhead_access
        var followsLink: Bool = true

        /// What follows the `~`, if the path is in the home directory.
        var pathInHome: String? { path.hasPrefix("~/") ? String(path.dropFirst()) : nil }

        /// With this process's home directory in place of a `~`. Nil if it needs one and there is none.
        var absolute: Rule? {
            guard let pathInHome else { return self }
            guard let home = CurrentProcess.environmentValue("HOME"), home.hasPrefix("/") else { return nil }
            return Rule(path: home + pathInHome, access: access, followsLink: followsLink)
        }
    }

    /// What it takes to look up a name and to check a certificate, in the places of Debian, Fedora and Arch.
    static let networkPaths: [String] = [
        "/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services",
        "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
        "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust", "/etc/crypto-policies",
        "/usr/share/crypto-policies", "/etc/ca-certificates",
    ]

    /// Time zones and locales, which every helper may read.
    static let regionalPaths: [String] = ["/usr/share/zoneinfo", "/usr/lib/locale", "/etc/localtime"]
    /// The modules of glibc's iconv, in the places of Debian, Fedora and Arch.
    private static let characterSetPaths: [String] = [
        "/usr/lib/x86_64-linux-gnu/gconv", "/usr/lib/aarch64-linux-gnu/gconv", "/usr/lib64/gconv", "/usr/lib/gconv",
    ]
    package static let fontPaths: [String] = [
        "/usr/share/fonts", "/usr/local/share/fonts", "/etc/fonts", "/usr/share/fontconfig", "/var/cache/fontconfig",
        "/usr/lib/fontconfig",
    ]

    /// The links by which libraries find those.
    private static let networkLinks: [String] = [
        "/usr/lib/ssl/certs", "/usr/lib/ssl/cert.pem", "/usr/lib/ssl/openssl.cnf", "/etc/pki/tls/cert.pem",
        "/etc/ssl/cert.pem",
    ]

    private(set) var rules: [Rule] = []
    /// Those of the rules that are for data, which may be replaced while the helper runs.
    private(set) var replaceable: [Rule] = []

    /// `libraries` are the files or folders that the loader reads.
    init(for helper: HelperDescription, loaders: [String], libraries: [String], asRoot: Bool) throws(SystemError) {
        allow(.run, [helper.executable] + loaders)
        allow(.read_files, libraries + [LibraryCache.path])
        // libdispatch reads /proc/<thread>/stat and traps if it can't. Other processes' memory, descriptors and
        // environment stay closed, even without a PID namespace, since the helper has no capabilities and Landlock
        // bars it from tracing them.
        allow(.read_files, ["/proc"])
        // How many processors there are, and of what kind.
        allow(.read, ["/sys/devices/system/cpu"])
        allow(.read_files, ["/dev/zero", "/dev/random", "/dev/urandom"])
        allow(.write, ["/dev/null"])

        rules += helper.resourceFolders.map { Rule(path: $0, access: .read, followsLink: false) }
        if helper.policy.sandbox == .standard {
            allow(.run, ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt"])
            allow(.read, ["/proc", "/sys", "/var/cache/fontconfig"])
        } else {
            allow(
                .read,
                Self.regionalPaths + Self.characterSetPaths + (helper.policy.allows(.fonts) ? Self.fontPaths : []))
        }
        allow(.read, helper.policy.moduleFolders)
        allow(.connect, helper.policy.subjects(of: .unixSocket))
        let fixed = rules.count
        if helper.policy.sandbox == .standard {
            // Root owns the secrets in /etc, and so could read them even with no capabilities.
            rules += try (asRoot ? Self.publicParts(of: "/etc") : nil) ?? [Rule(path: "/etc", access: .read)]
        }
        if helper.policy.allows(.network) {
            allow(.read, Self.networkPaths)
            allow(.link, Self.networkLinks)
        }
        for permission in helper.policy.permissions where permission.isPath {
            allow(permission.kind == .writePath ? .write : .read, [permission.rulePath])
        }
        replaceable = rules[fixed...].filter { $0.path != "/etc" }
    }

    /// Whether what a path leads to depends on the process that asks, so that nothing can grant it.
    package static func isOfOwnProcess(_ path: String) -> Bool {
        ["/proc", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"].contains {
            path == $0 || path.hasPrefix($0 + "/")
        }
    }

    private mutating func allow(_ access: bulkhead_access, _ paths: [String]) {
        rules += paths.map { Rule(path: $0, access: access) }
    }

    /// The largest parts of a folder in which every user may read everything, or nil if that is all of it.
    private static func publicParts(of folder: String) throws(SystemError) -> [Rule]? {
        var parts: [Rule] = []
        var isWhole = true
        for name in try Files.names(in: folder) {
            let path = "\(folder)/\(name)"
            guard let status = try? FileStatus(path: path, followingLinks: false) else { continue }
            let inner =
                status.isLink
                ? nil : status.isReadableByAll ? (status.isDirectory ? try publicParts(of: path) : nil) : []
            parts += inner ?? [Rule(path: path, access: status.isLink ? .link : .read)]
            isWhole = isWhole && inner == nil
        }
        return isWhole ? nil : parts
    }
}
