internal import BulkheadLaunch
internal import BulkheadLinux
internal import BulkheadManifest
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

    func install(_ installation: Installation, host: String) throws {
        var files = installation.files(unitFolder: layout.unitFolder)
        let receipt = Receipt(host: host, files: Array(files.keys))
        files[receiptPath] = .text(try json(receipt) + "\n")
        var changed: Set<String> = []
        try replace(with: files, sockets: receipt.sockets) { changed = $0 }

        // Last, because it can't be undone. The old service finishes its calls, while new ones wait in the socket.
        guard changed.contains(where: { !$0.contains("/sockets.target.wants/") && $0 != layout.onDisk(receiptPath) })
        else { return }
        for helper in installation.helpers where helper.policy.lifecycle == .shared {
            try manager?.restartIfRunning(UnitName(helper.binding).service(for: .shared))
        }
    }

    func uninstall() throws { try replace(with: [:], sockets: []) { _ in } }

    private func replace(with files: [String: FileContent], sockets: [String], report: (Set<String>) -> Void) throws {
        let stale = Set((previous?.files ?? []) + [receiptPath]).subtracting(files.keys).subtracting(sharedFiles)
        let all = Set(sockets + (previous?.sockets ?? [])).sorted()
        let wereListening = try all.filter { try manager?.state(of: $0) == "active" }
        var touched: [String] = []

        try Transaction.run { transaction in
            // A socket whose service goes, with it or because its lifecycle has changed, has to stop first.
            for socket in all where stale.contains(where: { isUnitFile($0, of: socket) }) {
                touched.append(socket)
                try stop(socket)
            }
            for path in stale.sorted() { try transaction.remove(layout.onDisk(path)) }
            // Programs before the units that name them, and libraries before the programs that load them.
            for (path, content) in files.sorted(by: { (rank($0), $0.key) < (rank($1), $1.key) }) {
                try transaction.put(content, at: layout.onDisk(path))
            }
            try manager?.reload()
            for socket in sockets {
                let isChanged = transaction.changed.contains(layout.onDisk("\(layout.unitFolder)/\(socket)"))
                if isChanged || !wereListening.contains(socket) { touched.append(socket) }
                try manager?.start(socket, restarting: isChanged)
            }
            report(transaction.changed)
        } afterUndoing: {
            for socket in touched { try? manager?.stop(socket) }
            try? manager?.reload()
            for socket in wereListening { try? manager?.start(socket, restarting: false) }
        }
        removeEmptyFolders(of: stale)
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

    private func stop(_ socket: String) throws {
        guard let manager else { return }
        try manager.stop(socket)
        for service in try manager.runningServices(of: UnitName(socket: socket)) { try manager.stop(service) }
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
