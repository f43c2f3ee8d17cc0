internal import CBulkheadLinux
internal import Glibc

/// What to put at a path.
package enum FileContent {
    case text(String)
    case copy(of: String, isExecutable: Bool)
    case link(to: String)
}

/// Changes to files that either all happen or are all undone. Each file is replaced by a rename, so a running program
/// keeps its old one and a starting one never sees half of the new.
package final class Transaction {
    private enum Step {
        case madeFolder(String)
        case made(String)
        /// The file that was at the path is kept beside it until the end.
        case displaced(String)
        case moved(String, to: String, wasExchanged: Bool)
    }

    private var steps: [Step] = []
    /// The paths whose contents are now different.
    package private(set) var changed: Set<String> = []

    /// If `body` throws, all that it did is undone and then `afterUndoing` runs.
    package static func run(_ body: (Transaction) throws -> Void, afterUndoing: () -> Void = {}) throws {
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

    package func put(_ content: FileContent, at path: String) throws {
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

    package func remove(_ path: String) throws {
        guard try keepOld(path) else { return }
        try systemCall("unlink \(path)") { unlink(path) }
        changed.insert(path)
    }

    /// Moves a whole folder in one step. Anything that was in its way is left where it was.
    package func move(_ source: String, to path: String) throws {
        let isTaken = (try? FileStatus(path: path, followingLinks: false)) != nil
        try systemCall("rename \(path)") { isTaken ? bulkhead_exchange(source, path) : rename(source, path) }
        steps.append(.moved(source, to: path, wasExchanged: isTaken))
    }

    private static func sibling(of path: String, _ mark: String) -> String {
        "\(Files.parent(of: path))/.\(Files.name(of: path).prefix(200)).bulkhead-\(mark)\(mark == "new" ? "-\(Thread.current)" : "")"
    }

    private func holds(_ content: FileContent, at path: String) throws -> Bool {
        guard let status = try? FileStatus(path: path, followingLinks: false) else { return false }
        if status.isDirectory { throw SystemError(call: "write \(path)", number: EISDIR) }
        switch content {
        case .text(let text): return try status.isRegular && Descriptor(reading: path).contents() == Array(text.utf8)
        case .copy(let source, let isExecutable):
            guard status.isRegular, status.isExecutable == isExecutable else { return false }
            return try Files.haveSameContents(path, source)
        case .link: return false
        }
    }

    /// Returns whether there is a file at the path.
    private func keepOld(_ path: String) throws -> Bool {
        guard (try? FileStatus(path: path, followingLinks: false)) != nil else { return false }
        // Once is enough, and a second time would lose the first.
        guard !changed.contains(path) else { return true }
        let old = Self.sibling(of: path, "old")
        unlink(old)
        try systemCall("link \(path)") { linkat(AT_FDCWD, path, AT_FDCWD, old, 0) }
        steps.append(.displaced(path))
        return true
    }

    /// Whatever the umask, another user can read what is made, since a unit's user has to.
    package func makeFolder(_ path: String) throws {
        guard (try? FileStatus(path: path)) == nil else { return }
        try makeFolder(Files.parent(of: path))
        try systemCall("mkdir \(path)") { mkdir(path, 0o755) }
        chmod(path, 0o755)
        steps.append(.madeFolder(path))
    }

    private func write(_ bytes: [UInt8], to path: String, mode: mode_t) throws {
        let file = Descriptor(
            owning: try systemCall("create \(path)") { open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) })
        try systemCall("fchmod \(path)") { fchmod(file.number, mode) }
        try writeAll(bytes, to: file.number, call: "write \(path)")
        extendLifetime(file)
    }

    private func undo() {
        for step in steps.reversed() {
            switch step {
            case .madeFolder(let path): rmdir(path)
            case .made(let path): unlink(path)
            case .moved(let source, let path, let wasExchanged):
                _ = wasExchanged ? bulkhead_exchange(path, source) : rename(path, source)
            case .displaced(let path):
                // Renaming does nothing if the file was never replaced, since both names are then the same file.
                rename(Self.sibling(of: path, "old"), path)
                unlink(Self.sibling(of: path, "old"))
            }
        }
    }
}
