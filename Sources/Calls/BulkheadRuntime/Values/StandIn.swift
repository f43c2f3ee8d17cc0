internal import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc
internal import Synchronization

/// A path that stands for an open file, in a folder of its own: a link to the file where that can be opened again, and
/// otherwise a copy.
struct StandIn: Sendable {
    final class Cancellation: Sendable {
        let isSet: Atomic<Bool> = Atomic(false)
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
        flags = fcntl(file.number, F_GETFL)
        isRegular = (try? file.status())?.isRegular == true
        path = "\(try Self.makeFolder())/\(Self.tamed(name))"
        do {
            try fill()
            original = try FileStatus(path: path, followingLinks: false)
        } catch {
            Files.removeTree(Files.parent(of: path))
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

    private func fill() throws(SystemError) {
        // Programs that it starts have other descriptors, so this names its process.
        let itself = "/proc/\((try? Files.resolve("/proc/self")).map(Files.name) ?? "self")/fd/\(file.number)"
        func opens(_ access: Int32) -> Bool { (try? OpenFile(path: itself, flags: access | O_NONBLOCK)) != nil }
        if isRegular, flags & O_APPEND == 0, opens(access),
            access == O_RDWR || !opens(access == O_RDONLY ? O_WRONLY : O_RDONLY)
        {
            try systemCall("symlink") { symlink(itself, path) }
            return
        }
        // Copying more would kill the helper.
        var limit = rlimit()
        getrlimit(__rlimit_resource_t(RLIMIT_FSIZE.rawValue), &limit)
        if isRegular, access != O_WRONLY, try file.status().size > limit.rlim_cur {
            throw SystemError(call: "copy", number: EFBIG)
        }
        let copy = try OpenFile(
            path: path, flags: O_WRONLY | O_CREAT | O_EXCL, mode: access == O_RDONLY ? 0o400 : 0o600)
        if access != O_WRONLY { _ = try pour(from: file, isSeekable: isRegular, into: copy, isSeekable: true) }
    }

    /// Writes back what is at the path, if the file takes that, and removes the folder.
    @Sendable func finish() throws {
        defer { Files.removeTree(Files.parent(of: path)) }
        guard access != O_RDONLY, let now = try? FileStatus(path: path, followingLinks: false) else { return }
        // The clock of a file's times is too coarse to show a quick change, so a copy that could be read always goes back.
        let isUntouched = now.isLink ? original?.isLink == true : access == O_WRONLY && now == original
        guard !isUntouched, access == O_WRONLY || isRegular || now != original else { return }
        do throws(SystemError) {
            let copy = OpenFile(try Descriptor(reading: path))
            guard try copy.status().isRegular else { throw SystemError(call: "read", number: EINVAL) }
            let appends = flags & O_APPEND != 0
            if isRegular, appends, access == O_RDWR { try systemCall("ftruncate") { ftruncate(file.number, 0) } }
            let count = try pour(from: copy, isSeekable: true, into: file, isSeekable: isRegular && !appends)
            if isRegular, !appends { try systemCall("ftruncate") { ftruncate(file.number, count) } }
        } catch {
            throw Self.failure(error, to: "write '\(Files.name(of: path))' to the file that was handed")
        }
    }

    /// Copies all of one file over the start of another, and returns how many bytes that is. It moves no shared offset.
    private func pour(from source: OpenFile, isSeekable reads: Bool, into target: OpenFile, isSeekable writes: Bool)
        throws(SystemError) -> Int
    {
        var total = 0
        while true {
            // A file on disk is never left half written.
            if cancellation.isSet.load(ordering: .relaxed), target !== file || !isRegular {
                throw SystemError(call: "copy", number: ECANCELED)
            }
            var count = 0
            let hasMore =
                try systemCall("copy") {
                    bulkhead_copy_piece(source.number, reads ? total : -1, target.number, writes ? total : -1, &count)
                } > 0
            total += count
            guard hasMore else { return total }
        }
    }
}
