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
