import ArchiveAPI
import Bulkhead
import Glibc

/// The only code that looks inside an archive. It reads the one file that it is handed, and can write none.
@main
struct ArchiveHelper: UnpackerExtension {
    init() { setlocale(LC_CTYPE, "C.UTF-8") }

    func entries(of archive: SharedFile) -> AsyncThrowingStream<Entry, any Error> {
        AsyncThrowingStream(sending: { send in
            let reader = try ArchiveReader(archive)
            while let entry = try reader.nextEntry() { try await send(entry) }
        })
    }

    /// Each `send` waits for the host, so a slow disk slows the helper and fills nobody's memory.
    func contents(of archive: SharedFile) -> AsyncThrowingStream<Piece, any Error> {
        AsyncThrowingStream(sending: { send in
            let reader = try ArchiveReader(archive)
            var progress = ProgressReporter()
            while let entry = try reader.nextEntry() {
                try await send(.entry(entry))
                guard entry.kind == .file else { continue }
                while let chunk = try reader.nextChunk() {
                    try await send(.data(chunk))
                    try await progress.report(reader.bytesRead)
                }
                try await send(.endOfFile)
            }
        })
    }
}

/// Calls the host back, at most ten times a second.
private struct ProgressReporter {
    private let display: ProgressDisplayClient = .current
    private var next: ContinuousClock.Instant = .now

    mutating func report(_ bytesRead: Int) async throws {
        guard next <= .now else { return }
        next = .now + .milliseconds(100)
        try await display.show(bytesRead: bytesRead)
    }
}
