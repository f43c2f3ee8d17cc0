import Bulkhead
@_spi(Names) import BulkheadShapes
import Foundation
import Testing

private struct Implementation: Names {
    // swift-format-ignore: AlwaysUseLowerCamelCase
    func order(_ a: Int, _ b: Int, await c: Int, _writer d: Int, Self e: Int) -> [Int] { [a, b, c, d, e] }
    func refuse() throws { throw URL.Refusal() }
    @available(*, deprecated) func retire() throws { throw RetiredFailure.gone }
}

@Suite(.timeLimit(.minutes(5))) struct NameShapeTests {
    let client: NamesClient

    init() throws {
        let listener = XPCListener { $0.accept { _ in NamesPeerHandler(Implementation()) } }
        client = NamesClient(session: try XPCSession(endpoint: listener.endpoint))
    }

    @Test func eachArgumentReachesItsParameter() async throws {
        #expect(try await client.order(1, 2, await: 3, _writer: 4, Self: 5) == [1, 2, 3, 4, 5])
    }

    @Test func anErrorInsideAnotherModulesTypeKeepsItsType() async {
        await #expect(throws: URL.Refusal.self) { try await client.refuse() }
    }

    @available(*, deprecated) @Test func aDeprecatedErrorKeepsItsType() async {
        await #expect(throws: RetiredFailure.self) { try await client.retire() }
    }
}
