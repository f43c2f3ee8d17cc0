internal import BulkheadLinux
internal import Glibc

/// What to put at a path.
enum FileContent {
    case text(String)
    case copy(of: String, isExecutable: Bool)
    case link(to: String)
}

/// Changes to files that either all happen or are all undone. Each file is replaced by a rename, so a running program
/// keeps its old one and a starting one never sees half of the new.
final class Transaction {
    private enum Step {
        case madeFolder(String)
        case made(String)
        /// The file that was at the path is kept beside it until the end.
        case displaced(String)
    }

    private var steps: [Step] = []
    /// The paths whose contents are now different.
    private(set) var changed: Set<String> = []

    /// If `body` throws, all that it did is undone and then `afterUndoing` runs. An interrupt waits until the end.
    static func run(_ body: (Transaction) throws -> Void, afterUndoing: () -> Void = {}) throws {
        let interrupts = [SIGINT, SIGTERM, SIGHUP].map { ($0, signal($0, SIG_IGN)) }
        // Another user, the unit's, has to be able to read what is installed.
        let mask = umask(0o022)
        defer {
            umask(mask)
            for (number, handler) in interrupts { signal(number, handler) }
        }
        let transaction = Transaction()
        do {
            try body(transaction)
        } catch {
            transaction.undo()
            afterUndoing()
            throw error
        }
        for case .displaced(let path) in transaction.steps { unlink(sibling(of: path, "old")) }
    }

    func put(_ content: FileContent, at path: String) throws {
        guard try !holds(content, at: path) else { return }
        try makeFolder(Files.parent(of: path))
        let staged = Self.sibling(of: path, "new")
        unlink(staged)
        defer { unlink(staged) }
        switch content {
        case .text(let text): try write(Array(text.utf8), to: staged, mode: 0o644)
        case .copy(let source, let isExecutable):
            try write(Descriptor(reading: source).contents(), to: staged, mode: isExecutable ? 0o755 : 0o644)
        case .link(let target): try systemCall("symlink \(path)") { symlink(target, staged) }
        }
        let existed = try keepOld(path)
        try systemCall("rename \(path)") { rename(staged, path) }
        if !existed { steps.append(.made(path)) }
        changed.insert(path)
    }

    func remove(_ path: String) throws {
        guard try keepOld(path) else { return }
        try systemCall("unlink \(path)") { unlink(path) }
        changed.insert(path)
    }

    private static func sibling(of path: String, _ mark: String) -> String {
        "\(Files.parent(of: path))/.\(fileName(of: path).prefix(200)).bulkhead-\(mark)"
    }

    private func holds(_ content: FileContent, at path: String) throws -> Bool {
        guard let status = try? FileStatus(path: path, followingLinks: false) else { return false }
        if status.isDirectory { throw Failure("'\(path)' is a folder, and a file has to go there.") }
        switch content {
        case .text(let text): return try status.isRegular && Descriptor(reading: path).contents() == Array(text.utf8)
        case .copy(let source, let isExecutable):
            guard status.isRegular, status.isExecutable == isExecutable else { return false }
            return try Descriptor(reading: path).contents() == Descriptor(reading: source).contents()
        case .link: return false
        }
    }

    /// Returns whether there is a file at the path.
    private func keepOld(_ path: String) throws -> Bool {
        guard (try? FileStatus(path: path, followingLinks: false)) != nil else { return false }
        let old = Self.sibling(of: path, "old")
        unlink(old)
        try systemCall("link \(path)") { linkat(AT_FDCWD, path, AT_FDCWD, old, 0) }
        steps.append(.displaced(path))
        return true
    }

    private func makeFolder(_ path: String) throws {
        guard (try? FileStatus(path: path)) == nil else { return }
        try makeFolder(Files.parent(of: path))
        try systemCall("mkdir \(path)") { mkdir(path, 0o755) }
        steps.append(.madeFolder(path))
    }

    private func write(_ bytes: [UInt8], to path: String, mode: mode_t) throws {
        let file = Descriptor(
            owning: try systemCall("create \(path)") { open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) })
        var rest = bytes[...]
        while !rest.isEmpty {
            rest = rest.dropFirst(
                try systemCall("write \(path)") {
                    rest.withUnsafeBytes { Glibc.write(file.number, $0.baseAddress, $0.count) }
                })
        }
    }

    private func undo() {
        for step in steps.reversed() {
            switch step {
            case .madeFolder(let path): rmdir(path)
            case .made(let path): unlink(path)
            case .displaced(let path):
                // Renaming does nothing if the file was never replaced, since both names are then the same file.
                rename(Self.sibling(of: path, "old"), path)
                unlink(Self.sibling(of: path, "old"))
            }
        }
    }
}
