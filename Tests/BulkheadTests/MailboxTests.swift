import Bulkhead
import BulkheadProbeAPI
import BulkheadSystem
import Foundation
import Testing

@Suite(.timeLimit(.minutes(5))) struct MailboxTests {
    private func pair() throws -> (host: Mailboxes, helper: Mailboxes) {
        let file = try #require(Mailboxes.makeFile())
        return (
            try #require(Mailboxes(mapping: file, isMaker: true)),
            try #require(Mailboxes(mapping: file, isMaker: false))
        )
    }

    private func put(_ bytes: [UInt8], in boxes: Mailboxes, after socketBytes: Int = 0) -> Bool {
        bytes.withUnsafeBytes { boxes.put($0, after: socketBytes) }
    }

    private func take(from boxes: Mailboxes) -> [UInt8] {
        var space = [UInt8](repeating: 0, count: Mailboxes.capacity)
        let count = space.withUnsafeMutableBytes { boxes.take(into: $0, stayingOpen: false) }
        return Array(space.prefix(count))
    }

    @Test func aBoxTakesFramesOnlyWhileItIsOpenAndEmpty() throws {
        let (host, helper) = try pair()
        #expect(!put([1], in: host))
        helper.open()
        #expect(!put(Array(repeating: 1, count: Mailboxes.capacity + 1), in: host))
        #expect(put([2, 3], in: host))
        #expect(!put([4], in: host))
        #expect(helper.look() == .full && host.look() == .closed && !helper.close())
        #expect(take(from: helper) == [2, 3])
        #expect(!put([5], in: host) && take(from: helper) == [])
    }

    @Test func aFrameNeverOvertakesTheSocket() throws {
        let (host, helper) = try pair()
        helper.open()
        host.noteSent(socketBytes: 10)
        #expect(helper.look() == .seeSocket && !put([1], in: host, after: 10))
        helper.noteRead(socketBytes: 10)
        #expect(helper.look() == .nothing && put([1], in: host, after: 10))
    }

    @Test func memoryThatCouldShrinkIsNotMapped() throws {
        let file = OpenFile(try Descriptor(memoryFileNamed: "test"))
        ftruncate(file.number, 32 << 10)
        #expect(Mailboxes(mapping: file, isMaker: false) == nil)
        try #require(fcntl(file.number, 1033, 2 | 4) == 0)  // F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW
        #expect(Mailboxes(mapping: file, isMaker: false) != nil)
    }

    @Test func callsOfEverySizeAndWithFilesShareAConnectionThatHasThem() async throws {
        let work = makeWork()
        let (reading, _) = try SharedFile.pipe()
        for round in 0..<600 {
            var parcel = Parcel()
            parcel.padding = Data(repeating: UInt8(round % 256), count: [0, 10, 16_000, 16_200, 70_000][round % 5])
            if round % 7 == 0 { parcel.files["a"] = [reading] }
            let echo = try await work.echo(parcel)
            try #require(echo.padding == parcel.padding && echo.files.count == parcel.files.count)
        }
        let helper = try await work.processID()
        let maps = try FileHandle(forReadingAtPath: "/proc/\(helper)/maps")?.readToEnd() ?? Data()
        #expect(String(decoding: maps, as: UTF8.self).contains("bulkhead-mailboxes") == CurrentProcess.mayPoll)
        #expect(try await failure { try await work.crash() }.code == .helperExited)
    }
}
