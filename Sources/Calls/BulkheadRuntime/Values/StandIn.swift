internal import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc
internal import Synchronization

/// A path that stands for an open file, in a folder of its own: a link to a file that is only to be read, where that can
/// be opened again, and otherwise a copy.
///
/// Landlock's rules are fixed at launch, so it refuses a path to a handed file through /proc. The gate could answer
/// every `open` instead, but that would slow every program.
struct StandIn: Sendable {
    final class Cancellation: Sendable {
        let isSet: Atomic<Bool> = Atomic(false)
    }

    /// What is to be written back: the copy's bytes from `start`, before which the file has them already.
    private struct Change {
        let copy: OpenFile
        let size: Int
        var start: Int = 0
    }

    private static let longestName: Int = 200

    let path: String
    private let file: OpenFile
    private let flags: Int32
    private let isRegular: Bool
    private let cancellation: Cancellation
    /// What was put at the path, to tell whether it has been written to or replaced.
    private var original: FileStatus?

    init(for file: OpenFile, named name: String, cancellation: Cancellation) throws {
        self.file = file
        self.cancellation = cancellation
        // A terminal is open both ways even as a standard output, and reading it would wait for someone to type.
        let flags = fcntl(file.number, F_GETFL)
        self.flags = flags & O_ACCMODE == O_RDWR && isatty(file.number) == 1 ? flags & ~O_ACCMODE | O_WRONLY : flags
        isRegular = (try? file.status())?.isRegular == true
        path = "\(try Self.makeFolder())/\(Self.tamed(name))"
        do {
            try fill()
            original = try FileStatus(path: path, followingLinks: false)
        } catch {
            remove()
            throw Self.failure(error, to: "give the file '\(Files.name(of: path))' a path")
        }
    }

    private var access: Int32 { flags & O_ACCMODE }

    private static func makeFolder() throws(BulkheadError) -> String {
        let parent = String(cString: bulkhead_temporary_parent())
        do { return try Files.makeUniqueDirectory(startingWith: parent + "/bulkhead-file-") } catch {
            guard Inheritance.isHelper, CurrentProcess.environmentValue("TMPDIR") == nil else {
                throw BulkheadError(failedTo: "make a folder in '\(parent)'", cause: error)
            }
            throw BulkheadError(
                code: .permissionDenied,
                message: "withPath(named:) needs a temporary folder. Add TemporaryFolder(reason:) to the definition.")
        }
    }

    /// Besides paths, it keeps out what programs read as more than a name, such as ffmpeg's `%d` and libvips's `[page=1]`.
    static func tamed(_ name: String) -> String {
        var scalars = String.UnicodeScalarView()
        var room = longestName
        for scalar in name.unicodeScalars.reversed() {
            let isPlain = scalar.properties.isAlphabetic || scalar.properties.numericType != nil
            let kept = isPlain || " .-_+".unicodeScalars.contains(scalar) ? scalar : "_"
            room -= kept.utf8.count
            guard room >= 0 else { break }
            scalars.append(kept)
        }
        let tamed = String(String.UnicodeScalarView(scalars.reversed()))
        return tamed.allSatisfy { $0 == "." } ? "file" : tamed.utf8.first == 0x2D ? "_" + tamed : tamed
    }

    private static func failure(_ error: SystemError, to action: String) -> any Error {
        let advice = error.number == EFBIG ? "It is over the helper's FileSizeLimit." : ""
        return error.number == ECANCELED
            ? CancellationError() : BulkheadError(failedTo: action, cause: error, advice: advice)
    }

    private static func failure(untouched name: String, beside others: [String]) -> BulkheadError {
        let listed = others.prefix(5).map { "'\($0.printable)'" }.joined(separator: ", ")
        let rest = others.count > 5 ? " and \(others.count - 5) more" : ""
        return BulkheadError(
            code: .programFailed,
            message: "Nothing was written to '\(name)', but \(listed)\(rest) appeared beside it. Only what is at the "
                + "path goes to the file that was handed, so move the result there, or remove the others.")
    }

    private func fill() throws(SystemError) {
        // Programs that it starts have other descriptors, so this names its process.
        let itself = "/proc/\((try? Files.resolve("/proc/self")).map(Files.name) ?? "self")/fd/\(file.number)"
        func opens(_ access: Int32) -> Bool { (try? OpenFile(path: itself, flags: access | O_NONBLOCK)) != nil }
        if isRegular, access == O_RDONLY, opens(O_RDONLY), !opens(O_WRONLY) {
            try systemCall("symlink") { symlink(itself, path) }
            return
        }
        if isRegular, access != O_WRONLY { try Self.requireAllowed(size: file.status().size) }
        let copy = try OpenFile(
            path: path, flags: O_WRONLY | O_CREAT | O_EXCL, mode: access == O_RDONLY ? 0o400 : 0o600)
        if access != O_WRONLY { try pour(from: file, at: isRegular ? 0 : nil, into: copy, at: 0) }
    }

    /// Writing more would kill the helper.
    private static func requireAllowed(size: Int) throws(SystemError) {
        if size > CurrentProcess.fileSizeLimitBytes ?? .max { throw SystemError(call: "copy", number: EFBIG) }
    }

    @Sendable func remove() { Files.removeTree(Files.parent(of: path)) }

    /// Writes back what is at the path, if the file takes that, and removes the folder.
    @Sendable func finish() throws {
        defer { remove() }
        guard access != O_RDONLY else { return }
        let name = Files.name(of: path)
        let others = ((try? Files.names(in: Files.parent(of: path))) ?? []).filter { $0 != name }
        do throws(SystemError) {
            try checkCancellation()
            if let change = try findChange(), others.isEmpty || access == O_RDWR || change.size > 0 {
                return try write(change)
            }
        } catch {
            throw Self.failure(error, to: "write '\(name)' to the file that was handed")
        }
        let isRewritten =
            access == O_RDWR && (try? FileStatus(path: path, followingLinks: false)).map { $0 != original } == true
        guard others.isEmpty || isRewritten else { throw Self.failure(untouched: name, beside: others) }
    }

    /// Nil if the path has been removed, or left as it was.
    private func findChange() throws(SystemError) -> Change? {
        guard let now = try? FileStatus(path: path, followingLinks: false) else { return nil }
        let copy = OpenFile(try Descriptor(reading: path))
        let status = try copy.status()
        guard status.isRegular else { throw SystemError(call: "read", number: EINVAL) }
        guard isRegular, access == O_RDWR else { return now == original ? nil : Change(copy: copy, size: status.size) }
        // The clock of a file's times is too coarse to show a quick change, so the contents are compared.
        let same = try matchingBytes(in: copy)
        let isSame = try file.status().size == same && status.size == same
        return isSame ? nil : Change(copy: copy, size: status.size, start: same)
    }

    /// How many bytes the copy and the file start with in common.
    private func matchingBytes(in copy: OpenFile) throws(SystemError) -> Int {
        let piece = 64 << 10
        var ours = [UInt8](repeating: 0, count: piece)
        var theirs = ours
        var total = 0
        while true {
            try checkCancellation()
            let count = try min(
                systemCall("pread") { pread(copy.number, &ours, piece, total) },
                systemCall("pread") { pread(file.number, &theirs, piece, total) })
            guard count > 0, memcmp(ours, theirs, count) == 0 else {
                return total + ((0..<count).first { ours[$0] != theirs[$0] } ?? 0)
            }
            total += count
        }
    }

    /// A descriptor can't be replaced in one step as a name can, so whatever could refuse the write is asked first.
    private func write(_ change: Change) throws(SystemError) {
        guard isRegular else { return try pour(from: change.copy, at: 0, into: file, at: nil) }
        let (count, oldSize, appends) = (change.size - change.start, try file.status().size, flags & O_APPEND != 0)
        let offset = access == O_RDWR ? change.start : appends ? oldSize : try seek(by: 0)
        try Self.requireAllowed(size: offset + count)
        try systemCall("fallocate") { bulkhead_reserve(file.number, offset, count) }
        try checkCancellation()

        if appends {
            if access == O_RDWR, offset < oldSize { try systemCall("ftruncate") { ftruncate(file.number, offset) } }
            return try append(change)
        }
        // Moving the offset first claims the range, so calls that share a standard output don't overwrite each other.
        let start = access == O_RDWR ? offset : try seek(by: count) - count
        try pour(from: change.copy, at: change.start, into: file, at: start)
        let replacesFile = access == O_RDWR || start == 0
        if replacesFile, change.size < oldSize { try systemCall("ftruncate") { ftruncate(file.number, change.size) } }
        // A later write beyond the new end would leave a gap of zeros.
        if access == O_RDWR, case let excess = try seek(by: 0) - change.size, excess > 0 { _ = try seek(by: -excess) }
    }

    private func seek(by count: Int) throws(SystemError) -> Int {
        try systemCall("lseek") { lseek(file.number, count, SEEK_CUR) }
    }

    /// In one write if the kernel allows, so that nobody else's comes in between.
    private func append(_ change: Change) throws(SystemError) {
        guard change.start < change.size else { return }
        guard let bytes = mmap(nil, change.size, PROT_READ, MAP_PRIVATE, change.copy.number, 0), bytes != MAP_FAILED
        else { throw SystemError(call: "mmap", number: errno) }
        defer { munmap(bytes, change.size) }
        var done = change.start
        while done < change.size {
            done += try systemCall("write") { Glibc.write(file.number, bytes + done, change.size - done) }
        }
    }

    private func checkCancellation() throws(SystemError) {
        if cancellation.isSet.load(ordering: .relaxed) { throw SystemError(call: "copy", number: ECANCELED) }
    }

    /// Copies all of one file to another, and moves no shared offset. A pipe or a socket has no offset to give.
    private func pour(from source: OpenFile, at sourceStart: Int?, into target: OpenFile, at targetStart: Int?)
        throws(SystemError)
    {
        var total = 0
        while true {
            // A file on disk is never left half written.
            if target !== file || !isRegular { try checkCancellation() }
            let (from, to) = (sourceStart.map { $0 + total } ?? -1, targetStart.map { $0 + total } ?? -1)
            var count = 0
            let hasMore = try systemCall("copy") {
                bulkhead_copy_piece(source.number, from, target.number, to, .max, &count)
            }
            total += count
            guard hasMore > 0 else { return }
        }
    }
}
