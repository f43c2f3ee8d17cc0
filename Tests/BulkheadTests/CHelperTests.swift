import Bulkhead
import BulkheadProbeAPI
import Foundation
import Testing

@Suite(.timeLimit(.minutes(5))) struct CHelperTests {
    let puppet = PuppetClient()

    @Test func everyKindOfValueCrossesBothWays() async throws {
        #expect(try await puppet.mirror(Things()) == Things())
        var many = Things()
        many.named = Dictionary(uniqueKeysWithValues: (0..<3000).map { ("key \($0)", [["\($0 % 7)": $0]]) })
        #expect(try await puppet.mirror(many) == many)
    }

    @Test func filesAndBuffersCrossBothWaysAndAreClosed() async throws {
        let process = try await puppet.processID()
        func open() throws -> Int { try FileManager.default.contentsOfDirectory(atPath: "/proc/\(process)/fd").count }
        let before = try open()
        let (reading, writing) = try SharedFile.pipe()
        var parcel = Parcel()
        parcel.files = ["out": [nil, writing]]
        parcel.buffers = [try SharedBuffer(copying: [1, 2] as [UInt8]), try SharedBuffer(count: 0) { _ in }]
        let back = try await puppet.mirror(parcel)
        #expect(back.buffers.map(Array.init) == [[1, 2], []])
        #expect(try #require(back.files["out"]?[1]).withDescriptor { write($0, "x", 1) } == 1)
        var byte: UInt8 = 0
        #expect(reading.withDescriptor { read($0, &byte, 1) } == 1 && byte == 0x78)
        _ = try await puppet.processID()
        #expect(try open() == before)
    }

    @Test func errorsKeepTheirTypeAndTheirText() async throws {
        await #expect(throws: ProbeError.Detail()) { try await puppet.misbehave("throw") }
        let error = try await failure { try await puppet.misbehave("fail") }
        #expect(error.code == .remote && error.message == "The call of 'misbehave(_:)' failed: 100% café ?")
    }

    @Test(arguments: [
        ("cycle", "nested too deep"), ("closed file", "Bad file descriptor"), ("append to record", "needs a list"),
        ("many files", "too many files"),
    ])
    func aResultThatCannotBeSentFailsOnlyItsCall(how: String, reason: String) async throws {
        let process = try await puppet.processID()
        #expect(try await failure { try await puppet.misbehave(how) }.message.contains(reason))
        try await puppet.misbehave("twice")
        #expect(try await puppet.processID() == process)
    }

    @Test func limitsAndMismatchesAreNamed() async throws {
        #expect(try await puppet.zeros(count: 1_000_000).count == 1_000_000)
        #expect(try await failure { try await puppet.zeros(count: 1 << 20) }.code == .messageTooLarge)
        let negative = try await failure { try await puppet.zeros(count: -1) }
        #expect(negative.code == .decodingFailed && !negative.mayHaveRun && negative.message.contains("negative"))
        #expect(try await failure { try await puppet.mirror(stream(of: [1])) }.message.contains("takes no streams"))
        #expect(try await puppet.mirror([Sparse(text: "a")]).map(\.text) == ["a"])
    }

    @Test func aBufferCountsTowardsTheMemoryLimit() async throws {
        let limited = PuppetClient(at: .tableEnhanced)
        let error = try await failure { try await limited.mirror(SharedBuffer(count: 65 << 20) { _ in }) }
        #expect(error.code == .encodingFailed && error.message.contains("MemoryLimit"), "\(error)")
        #expect(try await limited.mirror(SharedBuffer(count: 1 << 20) { _ in }).count == 1 << 20)
    }

    @Test func moreCallsThanTheWindowGetTheirOwnReplies() async throws {
        let calls = (0..<600).map { count in Task { try await puppet.zeros(count: count * 100).count == count * 100 } }
        for call in calls { #expect(try await call.value) }
    }

    @Test func anAbortIsReportedAsOneAndTheHelperReplaced() async throws {
        let first = try await puppet.processID()
        #expect(try await failure { try await puppet.misbehave("abort") }.helperExit?.signal == SIGABRT)
        #expect(try await puppet.processID() != first)
    }

    @Test func itLoadsNoneOfASwiftHelpersLibrariesAndKnowsItsRealProcessID() async throws {
        let process = try await puppet.processID()
        #expect(AppExtensionPoint.puppet.helpers.running.contains { $0.processID == process })
        let maps = try FileHandle(forReadingAtPath: "/proc/\(process)/maps")?.readToEnd() ?? Data()
        let text = String(decoding: maps, as: UTF8.self)
        // SwiftPM's native build system links libswiftCore into every program.
        #expect(text.contains("libprotobuf-c") && !text.contains(/libswift_Concurrency|libdispatch|libFoundation/))
    }
}
