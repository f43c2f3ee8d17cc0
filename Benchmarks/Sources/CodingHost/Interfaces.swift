import Bulkhead
import CodingAPI
import Dispatch
import EchoAPI
import FoundationEssentials
import Glibc
import Measuring

extension CodingHost {
    static func blocking() async throws {
        report("call.plain", try await median { try check(await client.mirror(message)) })
        report("call.blocking", try await onThread { try check(client.blocking { try await $0.mirror(message) }) })
    }

    static func xpc() async throws {
        let session = try XPCSession(xpcService: "Benchmarks.xpc-echo")
        report("xpc.sync", try await onThread { try check(session.sendSync(message)) })
        let replied = DispatchSemaphore(value: 0)
        report(
            "xpc.handler",
            try await onThread {
                try session.send(message) { (reply: Result<Small, any Error>) in
                    precondition((try? reply.get()) == message)
                    replied.signal()
                }
                replied.wait()
            })
    }

    private static func check(_ reply: Small) throws { if reply != message { throw WrongValue() } }

    /// The median time of a call that blocks, made from a thread that is not running a task.
    private static func onThread(_ call: @escaping @Sendable () throws -> Void) async throws -> Double {
        try await withCheckedThrowingContinuation { result in
            DispatchQueue.global().async { result.resume(with: Result { try blockingMedian(call) }) }
        }
    }

    /// The client only writes a prepared call and reads to the reply's end, so the time is the gateway's and the helper's.
    static func varlink() async throws {
        let folder = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().deletingLastPathComponent().path
        let path = "/tmp/bulkhead-bench-\(getpid()).socket"
        let gateway = try spawn(["\(folder)/bulkhead", "varlink", "\(folder)/CodingHelper", "--listen", path])
        defer {
            kill(gateway, SIGTERM)
            waitpid(gateway, nil, 0)
            unlink(path)
        }
        let socket = try connect(to: path)
        defer { close(socket) }
        for count in [10, 10_000] {
            let records = (0..<count).map { Record.table[$0 % 1000] }
            let parameters = String(decoding: try JSONEncoder().encode(["value": records]), as: UTF8.self)
            let call = Data(#"{"method":"Benchmarks.coding.Records","parameters":\#(parameters)}\#0"#.utf8)
            let reply = try JSONDecoder().decode([String: [String: [Record]]].self, from: exchange(call, on: socket))
            guard reply["parameters"]?["result"] == records else { throw WrongValue() }
            report("varlink.\(count)", try await median { _ = exchange(call, on: socket) })
            report("varlink.\(count)", try await timeInJSON(records), peer: "json")
        }
    }

    /// Tries for five seconds, while the gateway starts.
    private static func connect(to path: String) throws -> Int32 {
        let client = socket(AF_UNIX, Int32(SOCK_STREAM.rawValue), 0)
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }
        for _ in 0..<500 {
            let status = withUnsafeBytes(of: address) {
                Glibc.connect(client, $0.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
            }
            if status == 0 { return client }
            usleep(10_000)
        }
        throw WrongValue()
    }

    private static func exchange(_ call: Data, on socket: Int32) -> Data {
        send(call, to: socket)
        return receive(from: socket, until: 0).dropLast()
    }
}
