import BulkheadSystem
import Foundation
import Testing

/// Tests/EndToEnd/systemd/service.sh makes calls through the gateway.
@Suite(.timeLimit(.minutes(5))) struct GatewayTests {
    @Test func aHelperOfThisVersionIsServed() async throws {
        let tool = try Program(
            products.appending(path: "bulkhead").path, "varlink", "BulkheadWorkHelper", "--point", "bulkhead.work",
            "--describe")
        #expect(try await tool.finish() == 0, "\(tool.errors)")
        #expect(tool.lines.contains("interface bulkhead.work"))
    }

    @Test func theToolShowsObjectsAndRefusesToCallWithThem() async throws {
        let (tool, scratch) = (products.appending(path: "bulkhead").path, try Scratch())
        let inspect = try Program(tool, "inspect", "BulkheadWorkHelper")
        #expect(try await inspect.finish() == 0)
        #expect(inspect.lines.contains { $0.wholeMatch(of: /\s*Object\s+Ledger/) != nil })
        #expect(inspect.lines.contains { $0.hasSuffix("by: (Int) async throws -> Int) -> [Int]") })

        let refusal = "'ledger(named:)' passes 'any Ledger'"
        let call = try Program(tool, "call", "BulkheadWorkHelper", "ledger", #"["a"]"#)
        #expect(try await call.finish() == 2 && call.errors.contains(refusal), "\(call.errors)")

        let path = scratch.path + "/socket"
        let gateway = try Program(tool, "varlink", "BulkheadWorkHelper", "--point", "bulkhead.work", "--listen", path)
        try await eventually { (try? Socket(connectingTo: path)) != nil }
        let socket = try Socket(connectingTo: path)
        try socket.send(#"{"method":"bulkhead.work.Ledger","parameters":{"named":"a"}}\#0"#)
        var answer = [UInt8](repeating: 0, count: 512)
        try await eventually("an answer") { recv(socket.descriptor.number, &answer, 512, Int32(MSG_DONTWAIT)) > 0 }
        #expect(String(decoding: answer, as: UTF8.self).contains(refusal))
        kill(gateway.id, SIGTERM)
        #expect(try await gateway.finish() == 128 + SIGTERM)
    }

    @Test func aLargeCallTakesMemoryInProportion() async throws {
        let scratch = try Scratch()
        let path = scratch.path + "/socket"
        let tool = try Program(
            products.appending(path: "bulkhead").path, "varlink", "BulkheadWorkHelper", "--point", "bulkhead.work",
            "--listen", path)
        try await eventually { (try? Socket(connectingTo: path)) != nil }
        let socket = try Socket(connectingTo: path)
        /// The gateway's peak in bytes, once it has refused that many zeros for an integer.
        func peak(afterZeros count: Int) async throws -> Int {
            let zeros = String(repeating: "0,", count: count)
            var rest = Array(#"{"method":"bulkhead.work.Zeros","parameters":{"count":[\#(zeros)0]}}\#0"#.utf8)[...]
            while !rest.isEmpty {
                rest = rest.dropFirst(try rest.withUnsafeBytes { try socket.send($0, attaching: []) } ?? 0)
                await Task.yield()
            }
            var answer = [UInt8](repeating: 0, count: 512)
            try await eventually("an answer") { recv(socket.descriptor.number, &answer, 512, Int32(MSG_DONTWAIT)) > 0 }
            #expect(String(decoding: answer, as: UTF8.self).contains("InvalidParameter"))
            let status = try String(contentsOfFile: "/proc/\(tool.id)/status", encoding: .utf8)
            return try #require(status.firstMatch(of: /VmHWM:\s*(\d+)/).flatMap { Int($0.1) }) << 10
        }
        let (before, after) = (try await peak(afterZeros: 1), try await peak(afterZeros: 500_000))
        #expect(after - before < 8 << 20)
        extendLifetime(scratch)
        kill(tool.id, SIGTERM)
        #expect(try await tool.finish() == 128 + SIGTERM)
    }

    @Test func clientsThatDoNotReadHoldUpNoOther() async throws {
        let scratch = try Scratch()
        let path = scratch.path + "/socket"
        let tool = try Program(
            products.appending(path: "bulkhead").path, "varlink", "BulkheadWorkHelper", "--point", "bulkhead.work",
            "--listen", path)
        try await eventually { (try? Socket(connectingTo: path)) != nil }
        /// Returns once the answer has begun to arrive.
        func ask(forBytes count: Int) async throws -> OpenFile {
            let socket = try Socket(connectingTo: path)
            try socket.send(#"{"method":"bulkhead.work.Zeros","parameters":{"count":\#(count)}}\#0"#)
            let file = try OpenFile(duplicating: socket.descriptor.number)
            var start = [UInt8](repeating: 0, count: 32)
            try await eventually("an answer") { recv(file.number, &start, 32, Int32(MSG_DONTWAIT)) > 0 }
            #expect(String(decoding: start, as: UTF8.self).hasPrefix(#"{"parameters":{"result""#))
            return file
        }
        var paused: [OpenFile] = []
        for _ in 0..<80 { paused.append(try await ask(forBytes: 250_000)) }
        _ = try await ask(forBytes: 1)
        extendLifetime((paused, scratch))
        kill(tool.id, SIGTERM)
        #expect(try await tool.finish() == 128 + SIGTERM)
    }
}
