import Bulkhead
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

/// What a real helper says to a host whose version or values it can't take.
@Suite(.timeLimit(.minutes(5))) struct MismatchedPeerTests {
    static let helpers: [String] = ["BulkheadWorkHelper", "BulkheadPuppet"]

    @Test(
        arguments: helpers,
        [(0, 0, "version 0"), (2, 0, "version 2"), (3, 2, "versions 2 to 3")] as [(UInt8, UInt8, String)])
    func aVersionThatIsTooOldOrTooNew(name: String, peer: (version: UInt8, oldest: UInt8, words: String)) async throws {
        let (helper, host) = try start(name, asService: false)
        try await host.write(forgedHello(version: peer.version, oldest: peer.oldest))
        host.socket.stopSending()
        #expect(try await helper.finish() == 1)
        #expect(helper.errors.contains("it speaks \(peer.words), and this side speaks version 1"), "\(helper.errors)")
    }

    @Test(arguments: helpers) func aNewerHostThatStillSpeaksThisVersion(name: String) async throws {
        let (helper, host) = try start(name, asService: false)
        defer { host.socket.shutDown() }
        try await host.write(forgedHello(version: 2, oldest: 1))
        try await host.write(.open(1))
        try host.call("processID()", .empty)
        #expect(try await host.answer() == "ok", "\(helper.errors)")
    }

    @Test func anIntegerThatADoubleCannotHoldInC() async throws {
        let (helper, host) = try start("BulkheadPuppet", asService: false)
        defer { host.socket.shutDown() }
        try host.greet()
        let exact: [Int128] = [1 << 53, -(1 << 63), 1 << 63]
        let inexact: [Int128] = [1 << 53 + 1, -(1 << 53) - 1, 1 << 63 - 1, 1 << 64 - 1]
        for (index, integer) in (exact + inexact).enumerated() {
            try host.call("asDouble(_:)", body(integer), id: CallID(index + 1))
            #expect(try await host.answer().contains(index < exact.count ? "ok" : "exactly"), "\(helper.errors)")
        }
    }

    @Test(arguments: helpers) func aSparseBuffer(name: String) async throws {
        let (helper, host) = try start(name, asService: false)
        defer { host.socket.shutDown() }
        try host.greet()
        try host.call("inverted(_:)", BulkheadTests.sparseBuffer())
        #expect(try await host.answer().contains("holes"), "\(helper.errors)")
        try host.call("inverted(_:)", body(SharedBuffer(count: 1 << 20) { _ in }), id: 2)
        #expect(try await host.answer() == "ok", "\(helper.errors)")
    }
}
