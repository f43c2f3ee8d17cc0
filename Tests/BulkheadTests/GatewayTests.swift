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
}
