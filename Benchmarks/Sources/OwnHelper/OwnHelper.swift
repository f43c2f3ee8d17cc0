import EchoAPI
import Glibc

@main
struct OwnHelper: OwnEchoExtension {
    func echo(_ small: Small) -> Small { small }
    func processID() -> Int32 { getpid() }
}
