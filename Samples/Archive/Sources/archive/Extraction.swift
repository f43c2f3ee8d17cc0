import ArchiveAPI
import FoundationEssentials

/// Writes what a helper streams, within a limit.
struct Extraction {
    /// What each entry counts as towards the limit, so that it bounds their number too.
    private static let bytesPerEntry: Int = 4096
    private static let cutShort: Failure = Failure("a file in it has no end")

    let folder: String
    let limitMebibytes: Int

    /// An entry that can't be written is passed to `skip`. Anything else ends it, and removes the unfinished file.
    func write(_ pieces: AsyncThrowingStream<Piece, any Error>, skip: (Entry, Failure) -> Void) async throws {
        var destination: Destination
        do { destination = try Destination(folder) } catch { throw Failure("can't use '\(folder)': \(error)") }
        var file: PartialFile?
        var room = limitMebibytes << 20
        func use(_ bytes: Int) throws {
            room -= bytes
            if room < 0 {
                throw Failure("it unpacks to more than \(limitMebibytes) MiB; raise --limit if you expect that")
            }
        }
        for try await piece in pieces {
            switch piece {
            case .entry(let entry):
                try use(Self.bytesPerEntry)
                if file != nil { throw Self.cutShort }
                do { file = try destination.create(entry) } catch { skip(entry, error) }
            case .data(let data):
                try use(data.count)
                try file?.append(data)
            case .endOfFile:
                file.take()?.finish()
            }
        }
        // A stream that is read in a cancelled task may just end.
        try Task.checkCancellation()
        if file != nil { throw Self.cutShort }
    }
}
