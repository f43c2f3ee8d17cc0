internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

/// A program's standard input, while the program runs.
///
/// Some programs open `/dev/stdin`, and the sandbox can't open a handed file again. So they get a copy where there is room.
struct ProgramInput: Sendable {
    private static let largestCopy: Int = 256 << 20

    let file: OpenFile
    /// What `file` is a copy of.
    private var original: OpenFile?

    nonisolated(nonsending) init(_ input: HelperProgram.Input) async throws {
        switch input.source {
        case .nothing: file = OpenFile(try Descriptor(reading: "/dev/null"))
        case .data(let data): file = try SharedMemory(count: data.count) { $0.copyBytes(from: data) }.file
        case .file(let handed):
            let opened = try handed.opened()
            // Without a copy, as on a full disk, the program can still read its input.
            let copy = Self.needsCopy(opened) ? try? await handed.withPath(named: "input", Self.open) : nil
            try Task.checkCancellation()
            file = copy ?? opened
            guard let copy else { return }
            original = opened
            lseek(copy.number, lseek(opened.number, 0, SEEK_CUR), SEEK_SET)
        }
    }

    /// Leaves the handed file at the offset that the program has reached.
    func finish() { if let original { lseek(original.number, lseek(file.number, 0, SEEK_CUR), SEEK_SET) } }

    private nonisolated(nonsending) static func open(_ path: String) async throws -> OpenFile {
        OpenFile(try Descriptor(reading: path))
    }

    private static func needsCopy(_ file: OpenFile) -> Bool {
        let disk = CurrentProcess.environmentValue(Handover.temporaryBytesVariable).flatMap { Int($0) } ?? .max
        guard let status = try? file.status(), status.isRegular, status.size <= min(largestCopy, disk / 4),
            fcntl(file.number, F_GETFL) & O_ACCMODE != O_WRONLY
        else { return false }
        return (try? Descriptor(reading: "/proc/self/fd/\(file.number)")) == nil
    }
}
