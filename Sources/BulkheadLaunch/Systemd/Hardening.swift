internal import BulkheadManifest

/// The settings that put systemd's confinement around Bulkhead's own. None takes away what the level allows.
struct Hardening {
    /// What the loader needs inside an empty root.
    private static let systemPaths: [String] = [
        "/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives",
    ]

    let level: SandboxLevel
    let scope: UnitScope
    let ownPaths: [String]

    func lines() throws(UnwritableText) -> [String] {
        // Under root's own manager, the supervisor has capabilities to drop.
        guard scope == .system else {
            return level == .unconfined ? [] : withoutNamespaces + ["SystemCallFilter=capset"]
        }
        // A user of its own, which can't reach a home or /tmp unless the path is bound in.
        var lines = ["DynamicUser=yes"]
        if level != .unconfined { lines += withoutNamespaces + isolation }
        if level == .enhanced {
            lines += ["# An empty root. TemporaryFileSystem=/ would be silently undone by ProtectSystem=strict."]
            lines += [
                "RuntimeDirectory=bulkhead-%N", "RootDirectory=%t/bulkhead-%N",
                "InaccessiblePaths=-+%t/bulkhead-%N -+/dev/shm",
            ]
        }
        for path in (level == .enhanced ? Self.systemPaths : []) + ownPaths {
            try UnitText.requirePlain(path)
            lines.append("BindReadOnlyPaths=" + UnitText.word("-" + path))
        }
        return lines
    }

    /// All that a user's manager is asked for. It would need user namespaces for more, and where those are forbidden
    /// the unit would fail to start.
    private var withoutNamespaces: [String] {
        [
            "NoNewPrivileges=yes", "UMask=0077", "RestrictAddressFamilies=none", "RestrictNamespaces=yes",
            "RestrictRealtime=yes", "RestrictSUIDSGID=yes", "LockPersonality=yes", "SystemCallArchitectures=native",
            "SystemCallFilter=@system-service", "SystemCallFilter=~@privileged @resources",
            "# What the supervisor needs to confine the helper further.",
            "SystemCallFilter=seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self",
            "SystemCallErrorNumber=EPERM",
        ]
            + (level == .enhanced
                ? ["MemoryDenyWriteExecute=yes"] : ["SystemCallFilter=setuid setreuid setresuid"])
    }

    private var isolation: [String] {
        [
            "CapabilityBoundingSet=", "PrivateUsers=yes", "PrivateNetwork=yes", "PrivateIPC=yes", "PrivateDevices=yes",
            "PrivateTmp=yes", "PrivateMounts=yes", "ProtectSystem=strict", "ProtectHome=tmpfs", "ProtectProc=invisible",
            "ProtectClock=yes", "ProtectHostname=yes", "ProtectKernelTunables=yes", "ProtectKernelModules=yes",
            "ProtectKernelLogs=yes", "ProtectControlGroups=yes", "DevicePolicy=closed", "IPAddressDeny=any",
        ]
    }
}
