internal import BulkheadManifest
internal import BulkheadSystem

/// The settings that put systemd's confinement around Bulkhead's own. None takes away what the level allows.
struct Hardening {
    /// What the loader needs inside an empty root.
    private static let systemPaths: [String] = [
        "/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives",
    ]

    /// Where a system unit has folders that are for its supervisor, and that the helper can't read.
    private static let aside: String = "/run/bulkhead-aside"

    let policy: Policy
    let scope: UnitScope
    let ownPaths: [String]

    private var level: SandboxLevel { policy.sandbox }
    private var hasNetwork: Bool { policy.allows(.network) }

    private var mayWrite: Bool {
        policy.hasTemporaryFolder
            || [.writePath, .stateFolder, .runtimeFolder, .writeChosenFolder, .writeChosenFile].contains(
                where: policy.allows)
    }

    private var hasLoopback: Bool { level == .standard && !hasNetwork }
    private var sockets: [String] { level == .unconfined ? [] : policy.subjects(of: .unixSocket) }

    /// What the supervisor has to know of these settings.
    var supervisorsOptions: [String] {
        guard scope == .system, level != .unconfined else { return [] }
        let folders = level == .standard ? ["/tmp", "/dev/shm"] : policy.hasTemporaryFolder ? ["/tmp"] : []
        // A folder that is bound in whole is the machine's, and not the unit's own.
        let bound = (ownPaths + readOnly + granted(.writePath)).compactMap { try? Files.resolve($0) }
        // These are bound in wider than they are granted, and Landlock's rule for an own folder would cover all of them.
        let wider = (ownPaths + policy.permissions.compactMap(\.within)).map { (try? Files.resolve($0)) ?? $0 }
        let own = folders.filter { folder in
            !bound.contains(folder) && !bound.contains(Files.parent(of: folder))
                && !wider.contains { $0.hasPrefix(folder + "/") }
        }
        return own.map { "--own \($0)" } + (hasLoopback ? ["--network own"] : [])
            + (level == .enhanced ? ["--zone-link \(Self.aside)/etc/localtime"] : [])
    }

    /// Where the supervisor finds a granted socket. Its whole folder is bound in, since a server makes a new socket each
    /// time that it starts.
    func place(ofSocket path: String) -> String {
        guard scope == .system, let index = sockets.firstIndex(of: path) else { return path }
        return "\(Self.aside)/\(index)/\(Files.name(of: path))"
    }

    /// The manager follows links, so it binds the point's own path and never one that a helper named beneath it. The
    /// unit has its own /proc, into which /dev/fd leads.
    private func granted(_ kind: Permission.Kind) -> [String] {
        policy.permissions.filter { $0.kind == kind }.map { $0.within ?? $0.subject }.filter {
            $0.hasPrefix("/") && !FilePolicy.isOfOwnProcess($0)
        }
    }

    private var readOnly: [String] { granted(.readPath) + granted(.programFolder) }

    func lines() throws(UnwritableText) -> [String] {
        guard scope == .system else { return level == .unconfined ? [] : withoutNamespaces + supervisorsNamespaces }
        // A user of its own, which can't reach a home or /tmp unless the path is bound in.
        var lines = ["DynamicUser=yes"]
        if level != .unconfined { lines += withoutNamespaces + isolation }
        if level == .enhanced, policy.allows(.runtimeFolder) {
            // Its runtime folders are all preserved, so one for each instance would pile up. Nor can one be the root:
            // systemd 257 gives each to nobody, and maps its owner only where it mounts it. Their parent is root's.
            lines += [
                "# An empty root.", "RuntimeDirectory=bulkhead-%p.root/unused",
                "RootDirectory=%t/private/bulkhead-%p.root",
                "InaccessiblePaths=-+%t/bulkhead-%p.root -+/dev/shm",
            ]
        } else if level == .enhanced {
            lines += ["# An empty root. TemporaryFileSystem=/ would be silently undone by ProtectSystem=strict."]
            lines += [
                "RuntimeDirectory=bulkhead-%N", "RootDirectory=%t/bulkhead-%N",
                "InaccessiblePaths=-+%t/bulkhead-%N -+/dev/shm",
            ]
        }
        if level == .enhanced { lines += ["BindReadOnlyPaths=/etc:\(Self.aside)/etc -/run/systemd/journal/socket"] }
        if level == .standard { lines += ["TemporaryFileSystem=/dev/shm:mode=1777"] }
        for socket in sockets {
            try UnitText.requirePlain(socket)
            let folders = ["-" + Files.parent(of: socket), Files.parent(of: place(ofSocket: socket))]
            lines += ["BindReadOnlyPaths=" + folders.map { UnitText.word($0) }.joined(separator: ":")]
        }
        let system =
            Self.systemPaths + FilePolicy.regionalPaths + (hasNetwork ? FilePolicy.networkPaths : [])
            + (policy.allows(.fonts) ? FilePolicy.fontPaths : [])
        let readable = (level == .enhanced ? system : []) + ownPaths + policy.moduleFolders + readOnly
        let writable = granted(.writePath)
        for path in readable.filter({ !writable.contains($0) }) + writable {
            try UnitText.requirePlain(path)
            let line = (writable.contains(path) ? "BindPaths=" : "BindReadOnlyPaths=") + UnitText.word("-" + path)
            if !lines.contains(line) { lines.append(line) }
        }
        return lines
    }

    /// All that a user's manager is asked for. It would need user namespaces for more, and where those are forbidden
    /// the unit would fail to start.
    private var withoutNamespaces: [String] {
        let families =
            (level == .standard || !sockets.isEmpty ? ["AF_UNIX"] : [])
            + (hasLoopback || hasNetwork ? ["AF_INET", "AF_INET6"] : [])
            // The manager's refusal would come before the gate could stand in for such a socket.
            + (level == .standard ? ["AF_NETLINK"] : [])
        // Programs such as tar give a file only the modes that the mask allows, so the default level has the usual one.
        return [
            "NoNewPrivileges=yes", "UMask=\(level == .standard ? "0022" : "0077")",
            "RestrictAddressFamilies=\(families.isEmpty ? "none" : families.joined(separator: " "))",
            "RestrictRealtime=yes", "RestrictSUIDSGID=yes", "LockPersonality=yes", "SystemCallArchitectures=native",
            "SystemCallFilter=@system-service", "SystemCallFilter=~@privileged @resources",
            "# What the supervisor needs to confine the helper further.",
            "SystemCallFilter=seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self",
            "# What the sandbox allows beyond those groups.",
            "SystemCallFilter=mincore sched_setaffinity setrlimit" + (mayWrite ? " @chown" : ""),
            "SystemCallErrorNumber=EPERM",
        ]
            + (level == .enhanced
                ? ["MemoryDenyWriteExecute=yes"] : ["SystemCallFilter=setuid setreuid setresuid capset pidfd_getfd"])
    }

    /// The supervisor makes these where it can, and does without where it can't. A system unit has the manager's
    /// instead, under which no /proc could be mounted.
    private var supervisorsNamespaces: [String] {
        ["RestrictNamespaces=user mnt pid\(hasNetwork ? "" : " net")", "SystemCallFilter=@mount chroot capset"]
    }

    private var isolation: [String] {
        [
            "RestrictNamespaces=yes",
            "CapabilityBoundingSet=", "PrivateUsers=yes", "PrivateIPC=yes", "PrivateDevices=yes",
            "PrivateTmp=yes", "PrivateMounts=yes", "ProtectSystem=strict", "ProtectHome=tmpfs", "ProtectProc=invisible",
            "ProtectClock=yes", "ProtectHostname=yes", "ProtectKernelTunables=yes", "ProtectKernelModules=yes",
            "ProtectKernelLogs=yes", "ProtectControlGroups=yes", "DevicePolicy=closed",
        ] + (hasNetwork ? [] : ["PrivateNetwork=yes", "IPAddressDeny=any"])
            + (hasLoopback ? ["IPAddressAllow=localhost"] : [])
    }
}
