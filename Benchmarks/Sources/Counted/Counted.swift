import Bulkhead
import EchoAPI
import Glibc

/// Makes the number of small calls that its argument gives, 64 at a time, for callgrind to count. Callgrind can't follow a
/// helper into its sandbox, so the other end of the socket is a listener in this process.
@main
struct Counted: FreshEcho {
    func echo(_ small: Small) -> Small { small }

    /// An async `main` would wait in `sigsuspend`, which crashes Debian 12's valgrind.
    static func main() {
        Task.detached {
            try! await makeCalls()
            exit(0)
        }
        while true { pause() }
    }

    static func makeCalls() async throws {
        let callsEach = UInt64(CommandLine.arguments[1])! / 64
        let listener = XPCListener { $0.accept { _ in FreshEchoPeerHandler(Counted()) } }
        let client = FreshEchoClient(session: try XPCSession(endpoint: listener.endpoint))
        let message = Small()
        try await withThrowingDiscardingTaskGroup { group in
            for _ in 0..<64 {
                group.addTask {
                    var sent = message
                    for id in 0..<callsEach {
                        sent.id = id
                        guard try await client.echo(sent) == sent else { throw WrongValue() }
                    }
                }
            }
        }
    }
}
