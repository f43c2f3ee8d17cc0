import Bulkhead
import EchoAPI
import ForkAPI

@main
struct HeavyFork: HeavyEchoExtension {
    private nonisolated(unsafe) static var memory: [UInt8] = []

    static func prepareProcess() { memory = [UInt8](repeating: 1, count: 100 << 20) }

    func echo(_ small: Small) -> Small { small }
}
