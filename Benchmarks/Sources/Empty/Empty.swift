/// What starting any Swift program costs.
@main
struct Empty {
    static func main() async {}
}
