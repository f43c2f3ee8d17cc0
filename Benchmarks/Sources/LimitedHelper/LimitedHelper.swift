import EchoAPI

@main
struct LimitedHelper: LimitedEchoExtension {
    func echo(_ small: Small) -> Small { small }
}
