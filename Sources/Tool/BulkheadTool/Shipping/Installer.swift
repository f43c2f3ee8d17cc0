internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Glibc

/// Takes one host's installation from what it is to what it should be, in files and in the manager.
struct Installer {
    private let layout: Layout
    private let manager: Manager?
    private let receiptPath: String
    private let previous: Receipt?
    /// What other hosts' installations also list.
    private let sharedFiles: Set<String>

    init(receiptPath: String, layout: Layout, manager: Manager?) throws {
        (self.receiptPath, self.layout, self.manager) = (receiptPath, layout, manager)
        var receipts = try Receipt.all(in: layout)
        previous = receipts.removeValue(forKey: receiptPath)
        sharedFiles = Set(receipts.values.flatMap(\.files))
    }

    func install(_ installation: Installation, host: Executable, access: UnitFiles.Access) throws {
        for helper in installation.helpers where manager != nil { try requireNoRival(of: helper) }
        var files = installation.files(unitFolder: layout.unitFolder)
        var receipt = Receipt(host: host.name, files: Array(files.keys), access: access)
        receipt.vaults = installation.vaults.isEmpty ? nil : installation.vaults
        receipt.vaultOwner = installation.vaultOwner
        if receipt.vaults != nil, layout.scope == .system, manager != nil { try VaultSetup.makeCredential() }
        files[receiptPath] = .text(try json(receipt) + "\n")
        let changed = try replace(with: files, sockets: receipt.sockets)

        // Last, because it can't be undone. The old service finishes its calls, while new ones wait in the socket.
        guard changed.contains(where: { !$0.contains("/\(UnitName.wantsFolder)/") && $0 != layout.onDisk(receiptPath) })
        else { return }
        for helper in installation.helpers where helper.policy.lifecycle == .shared {
            guard let service = try announceWait(for: UnitName(helper)) else { continue }
            try manager?.restartIfRunning(service)
        }
    }

    func uninstall() throws { _ = try replace(with: [:], sockets: []) }

    /// Returns the paths that are now different.
    private func replace(with files: [String: FileContent], sockets: [String]) throws -> Set<String> {
        let stale = Set((previous?.files ?? []) + [receiptPath]).subtracting(files.keys).subtracting(sharedFiles)
        let all = Set(sockets + (previous?.sockets ?? [])).sorted()
        let wereListening = try all.filter { try manager?.state(of: $0) == "active" }
        var touched: [String] = []
        var changed: Set<String> = []

        try Transaction.runWhole { transaction in
            // A socket whose service goes, with it or because its lifecycle has changed, has to stop first.
            for socket in all where stale.contains(where: { isUnitFile($0, of: socket) }) {
                touched.append(socket)
                try stop(socket, endingHelpers: !sockets.contains(socket))
            }
            for path in stale.sorted() { try transaction.remove(layout.onDisk(path)) }
            // Programs before the units that name them, and libraries before the programs that load them.
            for (path, content) in files.sorted(by: { (rank($0), $0.key) < (rank($1), $1.key) }) {
                try transaction.put(content, at: layout.onDisk(path))
            }
            try manager?.reload()
            for socket in sockets {
                let isChanged = transaction.changed.contains(layout.onDisk("\(layout.unitFolder)/\(socket)"))
                guard try isChanged || manager?.state(of: socket) != "active" else { continue }
                touched.append(socket)
                try stop(socket, endingHelpers: false)
                try manager?.start(socket)
            }
            changed = transaction.changed
        } afterUndoing: {
            do {
                for socket in touched { try stop(socket, endingHelpers: false) }
                try manager?.reload()
                for socket in wereListening { try manager?.start(socket) }
            } catch {
                CurrentProcess.warn("The files are as they were, but the units are not: \(error)")
            }
        }
        removeEmptyFolders(of: stale)
        return changed
    }

    private func rank(_ file: (key: String, value: FileContent)) -> Int {
        if case .copy(_, let isExecutable) = file.value { isExecutable ? 1 : 0 } else { 2 }
    }

    private func isUnitFile(_ path: String, of socket: String) -> Bool {
        let name = UnitName(socket: socket)
        return [socket, name.service(for: .shared), name.service(for: .perHost)].contains {
            path == "\(layout.unitFolder)/\($0)"
        }
    }

    /// A shared service stops too, since systemd won't start a socket whose service is running. Each host's own helper
    /// is left to finish unless `endingHelpers`.
    private func stop(_ socket: String, endingHelpers: Bool) throws {
        guard let manager else { return }
        let name = UnitName(socket: socket)
        try manager.stop(socket)
        if let service = try announceWait(for: name) { try manager.stop(service) }
        for service in endingHelpers ? try manager.runningServices(of: name) : [] { try manager.stop(service) }
    }

    /// Returns the shared service's name if it is running.
    private func announceWait(for name: UnitName) throws -> String? {
        let service = name.service(for: .shared)
        guard try manager?.runningServices(of: name).contains(service) == true else { return nil }
        CurrentProcess.warn("Waiting for \(service) to finish its calls.")
        return service
    }

    /// One manager has one unit of a name, so an installation elsewhere would hide this one or be broken by it.
    private func requireNoRival(of helper: HelperDescription) throws {
        for unit in try InstalledUnit.named(UnitName(helper).socket) where unit.scope == layout.scope {
            guard let other = unit.executable, Files.parent(of: other) != Files.parent(of: helper.executable) else {
                continue
            }
            throw Failure(
                "\(unit.name) is already installed, and runs '\(other)'. Remove that first: with `bulkhead uninstall` and "
                    + "its --prefix, or by removing its package.")
        }
    }

    /// Only those inside `libexec`, which are the installation's own.
    private func removeEmptyFolders(of paths: Set<String>) {
        for path in paths {
            var folder = Files.parent(of: path)
            while folder.hasPrefix(layout.programsFolder + "/"), rmdir(layout.onDisk(folder)) == 0 {
                folder = Files.parent(of: folder)
            }
        }
    }
}
