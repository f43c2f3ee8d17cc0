import Bulkhead
import EchoAPI
import Glibc
import ObjectAPI

@main
struct ObjectHelper: FactoryExtension {
    func echo(_ small: Small) -> Small { small }

    func mirror() -> any Mirror { Glass() }

    func mirrors(count: Int) -> [any Mirror] { (0..<count).map { _ in Glass() } }

    func echo(_ small: Small, by closure: @escaping @Sendable (Small) async throws -> Small) async throws -> Small {
        try await closure(small)
    }

    func echo(byHost small: Small) async throws -> Small { try await FactoryHostClient.current.echo(small) }

    func copies(of small: Small, count: Int, to report: @escaping @Sendable (Small) -> Void) {
        var item = small
        for id in 1...UInt64(count) {
            item.id = id
            report(item)
        }
    }

    func processID() -> Int32 { getpid() }
}

private final class Glass: Mirror {
    func echo(_ small: Small) -> Small { small }
}
