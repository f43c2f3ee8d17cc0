package import BulkheadManifest
internal import BulkheadSystem

/// Which of systemd's managers a unit belongs to, in order of preference.
package enum UnitScope: String, CaseIterable, Codable, Sendable {
    case user
    case system

    /// A folder of the XDG specification, such as `XDG_CONFIG_HOME` or else `~/.config`.
    package static func userFolder(_ variable: String, or fallback: String) -> String? {
        absolutePath(in: variable) ?? absolutePath(in: "HOME").map { "\($0)/\(fallback)" }
    }

    private static func absolutePath(in variable: String) -> String? {
        CurrentProcess.environmentValue(variable).flatMap { $0.hasPrefix("/") ? $0 : nil }
    }

    /// What `%t` means in a unit.
    package var runtimeFolder: String {
        self == .system ? "/run" : Self.absolutePath(in: "XDG_RUNTIME_DIR") ?? "/run/user/\(CurrentProcess.user)"
    }

    package var hasRunningManager: Bool {
        (try? FileStatus(path: runtimeFolder + (self == .system ? "/systemd/system" : "/systemd/private"))) != nil
    }

    /// Where the manager looks for unit files, first to last.
    package var unitFolders: [String] {
        let own: [String?] =
            self == .system
            ? ["/etc", "/run"]
            : [
                Self.userFolder("XDG_CONFIG_HOME", or: ".config"), "/etc", runtimeFolder,
                Self.userFolder("XDG_DATA_HOME", or: ".local/share"),
            ]
        return (own.compactMap { $0 } + ["/usr/local/lib", "/usr/lib", "/lib"]).map { "\($0)/systemd/\(rawValue)" }
    }

    /// A command of systemd's, addressed to this manager.
    package func command(_ name: String) -> String { self == .system ? name : "\(name) --user" }
}

/// What a helper's units are called.
package struct UnitName {
    /// A link in this folder enables a socket unit.
    package static let wantsFolder: String = "sockets.target.wants"
    /// Leaves room for the rest of a socket's path, which has at most 107 bytes.
    private static let longest: Int = 64

    package let stem: String

    package init(_ helper: HelperDescription) {
        let point = helper.binding.point
        self =
            helper.isSeparate
            ? UnitName(point: point, extension: helper.name)
            : UnitName("\(point).\(helper.tenant ?? helper.binding.name)")
    }

    /// The word between keeps an extension from choosing the name of one of the host's own.
    package init(point: String, extension bundleIdentifier: String) { self.init("\(point).ext.\(bundleIdentifier)") }

    private init(_ whole: String) {
        let isUsable = whole == whole.asIdentifier && whole.count <= Self.longest
        stem = isUsable ? whole : "\(whole.asIdentifier.prefix(Self.longest - 17))-\(whole.stableHash)"
    }

    package init(socket: String) { stem = String(socket.dropLast(".socket".count)) }

    package var socket: String { stem + ".socket" }

    package func service(for lifecycle: Lifecycle) -> String {
        stem + (lifecycle == .shared ? ".service" : "@.service")
    }

    /// Match the services that are running, whichever the lifecycle.
    package var servicePatterns: [String] { [stem + ".service", stem + "@*.service"] }

    /// Below the manager's runtime folder.
    var socketPath: String { "bulkhead/\(stem).sock" }
}
