internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

/// A program's standard input, while the program runs.
///
/// Some programs open `/dev/stdin`, and the sandbox can't open a handed file again. So they get a copy where there is room.
final class ProgramInput {
    /// What is left for the copies of all the programs that are running. The temporary folder may be in memory.
    private static let room: Lock<Int> = {
        let disk = CurrentProcess.environmentValue(Handover.temporaryBytesVariable).flatMap { Int($0) }
        return Lock(min(1 << 30, disk ?? .max, CurrentProcess.memoryLimitBytes ?? .max) / 4)
    }()

    private(set) var file: OpenFile
    /// What `file` is a copy of.
    private var original: OpenFile?
    private var roomTaken: Int = 0

    nonisolated(nonsending) init(_ input: HelperProgram.Input) async throws {
        switch input.source {
        case .nothing: file = OpenFile(try Descriptor(reading: "/dev/null"))
        case .data(let data): file = try SharedMemory(count: data.count) { $0.copyBytes(from: data) }.file
        case .file(let handed):
            file = try handed.opened()
            // Without a copy, as on a full disk, the program can still read its input.
            if takeRoom(), let copy = try? await handed.copyForReading() {
                lseek(copy.number, lseek(file.number, 0, SEEK_CUR), SEEK_SET)
                original = exchange(&file, with: copy)
            }
            try Task.checkCancellation()
        }
    }

    deinit { Self.room.withLock { [roomTaken] in $0 += roomTaken } }

    /// Leaves the handed file at the offset that the program has reached.
    func finish() { if let original { lseek(original.number, lseek(file.number, 0, SEEK_CUR), SEEK_SET) } }

    /// Returns false if the file needs no copy, or there is no room for one.
    private func takeRoom() -> Bool {
        guard let status = try? file.status(), status.isRegular, fcntl(file.number, F_GETFL) & O_ACCMODE != O_WRONLY,
            (try? Descriptor(reading: "/proc/self/fd/\(file.number)")) == nil
        else { return false }
        let fits = Self.room.withLock { room in
            guard status.size <= room else { return false }
            room -= status.size
            return true
        }
        if fits { roomTaken = status.size }
        return fits
    }
}
