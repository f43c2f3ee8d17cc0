internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem

/// One separate extension's unit files, and what the manager is told of them. It runs `systemctl`, so that no host has to
/// link libsystemd.
struct ExtensionUnits {
    let id: String
    let name: UnitName
    let scope: UnitScope
    let stagingRoot: String?

    private var folder: String? {
        if let stagingRoot { return "\(stagingRoot)/usr/lib/systemd/\(scope.rawValue)" }
        return (scope == .user ? UnitScope.userFolder("XDG_CONFIG_HOME", or: ".config") : "/usr/local/lib").map {
            "\($0)/systemd/\(scope.rawValue)"
        }
    }

    /// Makes `change` and replaces the units, or does neither.
    func replace(with units: [(name: String, text: String)], after change: (Transaction) throws -> Void) throws {
        let link = "\(UnitName.wantsFolder)/\(name.socket)"
        let all = [name.socket, name.service(for: .shared), name.service(for: .perHost), link]
        // A long name is shortened with a hash, so another's units could be made to have it.
        let present = folder.flatMap { try? Files.contents(of: "\($0)/\(name.socket)", limit: 1 << 20) }
        let hadUnits = present?.contains(text: "\nExtension=\(id)\n") == true
        guard hadUnits || present == nil || units.isEmpty else {
            throw BulkheadError(
                code: .systemFailure, message: "\(name.socket) is already installed, for something else.")
        }
        guard hadUnits || !units.isEmpty, let folder else { return try Transaction.run(change) }
        let isLive = stagingRoot == nil && scope.hasRunningManager
        guard isLive || units.isEmpty || stagingRoot != nil else {
            throw BulkheadError(
                code: .systemFailure,
                message: "No \(scope.rawValue) manager of systemd's is running. Install it without units.")
        }
        try Transaction.run { transaction in
            if isLive, hadUnits { try stop(endingHelpers: units.isEmpty) }
            try change(transaction)
            for file in all { try transaction.remove("\(folder)/\(file)") }
            for (file, text) in units { try transaction.put(.text(text), at: "\(folder)/\(file)") }
            if !units.isEmpty { try transaction.put(.link(to: "../\(name.socket)"), at: "\(folder)/\(link)") }
            if isLive { try systemctl("daemon-reload") }
            if isLive, !units.isEmpty { try systemctl("start", name.socket) }
        } afterUndoing: {
            guard isLive else { return }
            try? stop(endingHelpers: false)
            try? systemctl("daemon-reload")
            if hadUnits { try? systemctl("start", name.socket) }
        }
    }

    /// A pattern, unlike a name, is no error when it matches no unit. A host's own helper may be left to finish.
    private func stop(endingHelpers: Bool) throws {
        try systemctl("stop", "\(name.stem).socke[t]", "\(name.stem).servic[e]")
        if endingHelpers { try systemctl("stop", "\(name.stem)@*.service") }
    }

    private func systemctl(_ words: String...) throws {
        var environment = CurrentProcess.environment
        environment["XDG_RUNTIME_DIR"] = UnitScope.user.runtimeFolder
        let (status, text) = try ChildProcess.runSystemProgram(
            "systemctl", ["--\(scope.rawValue)", "--no-ask-password"] + words, environment: environment)
        // A host that ignores SIGCHLD is told no status.
        guard status != .exited(0) else { return }
        throw BulkheadError(
            code: .systemFailure, message: "`systemctl \(words.joined(separator: " "))` failed: \(text)".printable)
    }
}
