import Bulkhead
import EchoAPI
import ForkAPI

@main
struct LimitedFork: CappedEchoExtension {
    func echo(_ small: Small) -> Small { small }
}
