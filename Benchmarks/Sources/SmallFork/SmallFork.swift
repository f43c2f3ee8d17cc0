import Bulkhead
import EchoAPI
import ForkAPI

@main
struct SmallFork: ForkedEchoExtension {
    func echo(_ small: Small) -> Small { small }
}
