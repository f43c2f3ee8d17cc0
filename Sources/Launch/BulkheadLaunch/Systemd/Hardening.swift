internal import BulkheadManifest

/// The settings that put systemd's confinement around Bulkhead's own. None takes away what the level allows.
struct Hardening {
    /// What the loader needs inside an empty root.
    private static let systemPaths: [String] = [
        "/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives",
    ]

    let policy: Policy
    let scope: UnitScope
    let ownPaths: [String]

    private var level: SandboxLevel { policy.sandbox }
    private var hasNetwork: Bool { policy.allows(.network) }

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
        let system = level == .enhanced ? Self.systemPaths + (hasNetwork ? FilePolicy.networkPaths : []) : []
        // The manager follows links, so it binds the point's own path and never one that a helper named beneath it.
        func granted(_ kind: Permission.Kind) -> [String] {
            policy.permissions.filter { $0.kind == kind }.map { $0.within ?? $0.subject }.filter { $0.hasPrefix("/") }
        }
        let writable = granted(.writePath)
        for path in system + ownPaths + granted(.readPath).filter({ !writable.contains($0) }) + writable {
            try UnitText.requirePlain(path)
            let line = (writable.contains(path) ? "BindPaths=" : "BindReadOnlyPaths=") + UnitText.word("-" + path)
            if !lines.contains(line) { lines.append(line) }
        }
        return lines
    }

    /// All that a user's manager is asked for. It would need user namespaces for more, and where those are forbidden
    /// the unit would fail to start.
    private var withoutNamespaces: [String] {
        [
            "NoNewPrivileges=yes", "UMask=0077", "RestrictAddressFamilies=\(hasNetwork ? "AF_INET AF_INET6" : "none")",
            "RestrictRealtime=yes", "RestrictSUIDSGID=yes", "LockPersonality=yes", "SystemCallArchitectures=native",
            "SystemCallFilter=@system-service", "SystemCallFilter=~@privileged @resources",
            "# What the supervisor needs to confine the helper further.",
            "SystemCallFilter=seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self",
            "# What the sandbox allows beyond those groups.", "SystemCallFilter=mincore sched_setaffinity setrlimit",
            "SystemCallErrorNumber=EPERM",
        ]
            + (level == .enhanced
                ? ["MemoryDenyWriteExecute=yes"] : ["SystemCallFilter=setuid setreuid setresuid"])
    }

    /// The supervisor makes these where it can, and does without where it can't. A system unit has the manager's
    /// instead, under which no /proc could be mounted.
    private var supervisorsNamespaces: [String] {
        ["RestrictNamespaces=user mnt pid", "SystemCallFilter=@mount chroot capset"]
    }

    private var isolation: [String] {
        [
            "RestrictNamespaces=yes",
            "CapabilityBoundingSet=", "PrivateUsers=yes", "PrivateIPC=yes", "PrivateDevices=yes",
            "PrivateTmp=yes", "PrivateMounts=yes", "ProtectSystem=strict", "ProtectHome=tmpfs", "ProtectProc=invisible",
            "ProtectClock=yes", "ProtectHostname=yes", "ProtectKernelTunables=yes", "ProtectKernelModules=yes",
            "ProtectKernelLogs=yes", "ProtectControlGroups=yes", "DevicePolicy=closed",
        ] + (hasNetwork ? [] : ["PrivateNetwork=yes", "IPAddressDeny=any"])
    }
}
