internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

/// A program's standard input, while the program runs.
///
/// Some programs open `/dev/stdin`, and the sandbox can't open a handed file again. So they get a copy where there is room.
struct ProgramInput {
    private static let paths: [String] = ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"]

    private let original: OpenFile
    private var copy: InputCopy?
    /// Whether it needs a copy, and there was no room for one.
    private(set) var lacksCopy: Bool = false

    var file: OpenFile { copy?.file ?? original }

    nonisolated(nonsending) init(_ input: HelperProgram.Input) async throws {
        switch input.source {
        case .nothing: original = OpenFile(try Descriptor(reading: "/dev/null"))
        case .data(let data): original = try SharedMemory(count: data.count) { $0.copyBytes(from: data) }.file
        case .file(let handed):
            original = try handed.opened()
            guard let size = sizeToCopy else { return }
            copy = try await BlockingPool.perform(.files) { [original] in InputCopy.make(of: original, size: size) }
            lacksCopy = copy == nil
            if let copy { Self.moveOffset(of: copy.file, toThatOf: original) }
            try Task.checkCancellation()
        }
    }

    /// Leaves the handed file at the offset that the program has reached.
    func finish() { if let copy { Self.moveOffset(of: original, toThatOf: copy.file) } }

    /// Whether a program's standard error says that it was refused its input for want of a copy.
    func wasRefused(accordingTo errors: Data) -> Bool {
        lacksCopy
            && errors.split(separator: 0x0A).contains { bytes in
                let line = String(decoding: bytes, as: UTF8.self).lowercased()
                return line.contains("permission denied") && Self.paths.contains { line.contains($0) }
            }
    }

    /// Nil if the file needs no copy.
    private var sizeToCopy: Int? {
        guard let status = try? original.status(), status.isRegular,
            fcntl(original.number, F_GETFL) & O_ACCMODE != O_WRONLY,
            (try? Descriptor(reading: "/proc/self/fd/\(original.number)")) == nil
        else { return nil }
        return status.size
    }

    private static func moveOffset(of file: OpenFile, toThatOf other: OpenFile) {
        lseek(file.number, lseek(other.number, 0, SEEK_CUR), SEEK_SET)
    }
}
