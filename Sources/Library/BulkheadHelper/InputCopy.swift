internal import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc

/// A copy of a handed file, which a program can open by name. It is made only where it takes nothing from the helper's limits.
final class InputCopy: Sendable {
    /// The bytes that the copies of all the running programs may still take in one place.
    private final class Room: Sendable {
        private let left: Lock<Int>

        init(bytes: Int) { left = Lock(bytes) }

        func take(_ bytes: Int) -> Bool {
            left.withLock { left in
                guard bytes <= left else { return false }
                left -= bytes
                return true
            }
        }

        func giveBack(_ bytes: Int) { left.withLock { $0 += bytes } }
    }

    private static let disk: Room = Room(bytes: 256 << 20)
    /// This comes out of what a helper is allowed beyond its `MemoryLimit`.
    private static let memory: Room = Room(bytes: bulkhead_memory_allowance / 4)

    /// Open for reading. It has no name.
    let file: OpenFile
    private let room: Room
    private let size: Int

    /// Returns nil if there is no room. It blocks.
    static func make(of original: OpenFile, size: Int) -> InputCopy? {
        // Writing more would kill the helper.
        guard size <= CurrentProcess.fileSizeLimitBytes ?? .max else { return nil }
        if let target = fileOnDisk(for: size), let copy = InputCopy(of: original, size: size, in: target, room: disk) {
            return copy
        }
        guard let target = try? OpenFile(Descriptor(memoryFileNamed: "input")) else { return nil }
        // The seals keep a program from writing to the copy, as the mode does on disk.
        defer { try? target.seal() }
        return InputCopy(of: original, size: size, in: target, room: memory)
    }

    private init?(of original: OpenFile, size: Int, in target: OpenFile, room: Room) {
        guard room.take(size) else { return nil }
        guard Self.copy(original, to: target, size: size),
            let reading = try? OpenFile(Descriptor(reading: "/proc/self/fd/\(target.number)"))
        else {
            room.giveBack(size)
            return nil
        }
        file = reading
        self.room = room
        self.size = size
    }

    deinit { room.giveBack(size) }

    /// An empty file in the temporary folder, unless a limit would count it or the disk is nearly full.
    private static func fileOnDisk(for size: Int) -> OpenFile? {
        guard CurrentProcess.environmentValue(Handover.temporaryBytesVariable) == nil else { return nil }
        let path = "\(String(cString: bulkhead_temporary_parent()))/.bulkhead-input-\(UInt64.random(in: 0 ... .max))"
        guard let file = try? OpenFile(path: path, flags: O_WRONLY | O_CREAT | O_EXCL, mode: 0o400) else { return nil }
        unlink(path)
        // Glibc's module lacks both `statfs` and F_GET_SEALS. Only a file in memory has seals to ask about.
        let getSeals: Int32 = 1034
        var system = statvfs()
        guard fcntl(file.number, getSeals) < 0, fstatvfs(file.number, &system) == 0 else { return nil }
        return size <= system.f_bavail * system.f_frsize / 16 ? file : nil
    }

    /// Returns false if that fails, or if the file has more than `size` bytes, as one that is growing does.
    private static func copy(_ original: OpenFile, to target: OpenFile, size: Int) -> Bool {
        var total = 0
        while total < size {
            var count = 0
            let hasMore = try? systemCall("copy") {
                bulkhead_copy_piece(original.number, total, target.number, total, size - total, &count)
            }
            guard hasMore == 1 else { return hasMore == 0 }
            total += count
        }
        var next: UInt8 = 0
        return pread(original.number, &next, 1, size) == 0
    }
}
