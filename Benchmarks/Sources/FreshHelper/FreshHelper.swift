import EchoAPI

@main
struct FreshHelper: FreshEchoExtension {
    func echo(_ small: Small) -> Small { small }
}
