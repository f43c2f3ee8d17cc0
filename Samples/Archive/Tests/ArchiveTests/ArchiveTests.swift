import ArchiveAPI
import BulkheadTesting
import Foundation
import Testing

@testable import archive

/// Stands for a helper that an archive has taken over.
private struct Liar: Unpacker {
    let pieces: [Piece]

    func entries(of archive: SharedFile) -> AsyncThrowingStream<Entry, any Error> { AsyncThrowingStream { nil } }

    func contents(of archive: SharedFile) -> AsyncThrowingStream<Piece, any Error> {
        AsyncThrowingStream(sending: { send in for piece in pieces { try await send(piece) } })
    }
}

@Suite final class ArchiveTests {
    let folder = FileManager.default.temporaryDirectory.appending(path: UUID().uuidString).path

    deinit { try? FileManager.default.removeItem(atPath: folder) }

    @Test func theRealHelperListsAnArchive() async throws {
        let (reading, writing) = try SharedFile.pipe()
        let archive = "!<arch>\nhello.txt/      0           0     0     644     2         `\nhi"
        #expect(writing.withDescriptor { write($0, archive, archive.utf8.count) } == archive.utf8.count)
        writing.close()
        let entries = try await UnpackerClient().entries(of: reading).reduce(into: []) { $0.append($1) }
        #expect(entries.map(\.name) == ["hello.txt"] && entries.map(\.size) == [2])
    }

    @Test func aLyingHelperCannotWriteOutsideTheFolderOrLeaveHalfAFile() async throws {
        func file(_ path: String) -> [Piece] {
            [.entry(Entry(path: Data(path.utf8), kind: .file)), .data(Data([1])), .endOfFile]
        }
        let pieces = file("../a") + file("b\0/c") + file("good") + file("half").dropLast() + file("after")
        let client = TestHelper(UnpackerPeerHandler(Liar(pieces: pieces))).connect(UnpackerClient())
        var skipped: [String] = []
        await #expect(throws: Failure.self) {
            try await Extraction(folder: folder + "/out", limitMebibytes: 1)
                .write(client.contents(of: SharedFile(reading: "/dev/null"))) { entry, _ in skipped.append(entry.name) }
        }
        #expect(skipped == ["../a", "b\0/c"])
        #expect(try FileManager.default.subpathsOfDirectory(atPath: folder).sorted() == ["out", "out/good"])
    }
}
