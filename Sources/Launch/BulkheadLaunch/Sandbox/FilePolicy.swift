internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLinux

/// The files that a confined helper may use. A path that doesn't exist is skipped, and proc.h covers /proc.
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
    /// The granted data that may be replaced while the helper runs.
    private(set) var replaceable: [Rule] = []

    /// `libraries` are the files or folders that the loader reads.
    ///
    /// With `hidesOwnFolder`, the rules are for this launch alone.
    init(for helper: HelperDescription, loaders: [String], libraries: [String], hidesOwnFolder: Bool = false) {
        allow(.run, [helper.executable] + loaders)
        allow(.read_files, libraries + [LibraryCache.path])
        // How many processors there are, and of what kind.
        allow(.read, ["/sys/devices/system/cpu"])
        allow(.read_files, ["/dev/zero", "/dev/random", "/dev/urandom"])
        allow(.write, ["/dev/null"])

        rules += helper.resourceFolders.map { Rule(path: $0, access: .read, followsLink: false) }
        if helper.policy.sandbox == .standard {
            let own = hidesOwnFolder ? Self.applicationFolder(of: helper.executable) : nil
            for tree in SystemPaths.programs { allowPrograms(in: tree, apartFrom: own) }
            allow(.read, SystemPaths.data)
            allow(.link, ["/etc/mtab"])
        } else {
            allow(
                .read,
                Self.regionalPaths + Self.characterSetPaths + (helper.policy.allows(.fonts) ? Self.fontPaths : []))
        }
        allow(.read, helper.policy.moduleFolders)
        allow(.connect, helper.policy.subjects(of: .unixSocket))
        let settings = helper.policy.sandbox == .standard ? SystemPaths.settings : []
        allow(.settings, settings)
        let fixed = rules.count
        if helper.policy.allows(.network) {
            allow(.read, Self.networkPaths)
            allow(.link, Self.networkLinks)
        }
        func paths(_ kind: Permission.Kind) -> [String] {
            helper.policy.permissions.filter { $0.kind == kind }.map(\.rulePath)
        }
        // The gate has to know what may be run by the time that it learns what may be written.
        allow(.run, paths(.programFolder))
        allow(.read, paths(.readPath))
        allow(.write, paths(.writePath))
        replaceable = Array(rules[fixed...])
        replaceable += helper.chosenPaths.filter { !$0.isFolder }.map { Rule(path: $0.path, access: .read) }
        // A client's state is worth more than a fresh view of files that its helper never asked for.
        guard helper.policy.lifecycle != .perClient else { return }
        replaceable += settings.filter { !$0.utf8.contains(UInt8(ascii: "*")) }.map {
            Rule(path: $0, access: .settings)
        }
    }

    /// Whether what a path leads to depends on the process that asks, so that nothing can grant it.
    package static func isOfOwnProcess(_ path: String) -> Bool {
        ["/proc", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"].contains {
            path == $0 || path.hasPrefix($0 + "/")
        }
    }

    /// The folder of an application that is installed among the system's software, as in /usr/local/lib/NAME. It may
    /// have the application's secrets in it.
    private static func applicationFolder(of executable: String) -> String? {
        let parent = Files.parent(of: executable)
        let folder = Files.name(of: parent) == "bin" ? Files.parent(of: parent) : parent
        let isBeneath = SystemPaths.programs.contains { folder.hasPrefix($0 + "/") }
        return isBeneath && !SharedLibraries.isLibraryFolder(folder) ? folder : nil
    }

    /// A rule can make no exception, so each thing beside the way to `hidden` gets its own.
    private mutating func allowPrograms(in tree: String, apartFrom hidden: String?) {
        guard let hidden, let real = try? Files.resolve(tree), (hidden + "/").hasPrefix(real + "/") else {
            return allow(.run, [tree])
        }
        guard real == tree else { return allow(.link, [tree]) }
        for path in (tree == hidden ? [] : (try? Files.names(in: tree)) ?? []).map({ "\(tree)/\($0)" }) {
            let isLink = (try? FileStatus(path: path, followingLinks: false))?.isLink == true
            if isLink { allow(.link, [path]) } else { allowPrograms(in: path, apartFrom: hidden) }
        }
    }

    private mutating func allow(_ access: bulkhead_access, _ paths: [String]) {
        rules += paths.map { Rule(path: $0, access: access) }
    }
}
