import BulkheadFetch
import BulkheadVault
import EchoAPI
import FeatureAPI
import FoundationEssentials
import Glibc
import Measuring

/// Measures each feature at a small size and a large one, beside the nearest thing without it. It prints a line of JSON for
/// each figure.
@main
struct FeatureHost {
    typealias Work = () async throws -> Void

    private struct PassThrough: CallInterceptor {
        func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult { try await next(call) }
    }

    static let client: FeaturesClient = FeaturesClient()
    static let folder: String = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().deletingLastPathComponent()
        .path
    /// It has the vault's store too.
    static let scratch: String = "/var/tmp/bulkhead-bench-\(getpid())"
    static let recordCounts: KeyValuePairs<String, Int> = ["small": 1, "large": 1000]
    static let byteCounts: KeyValuePairs<String, Int> = ["small": 4 << 10, "large": 16 << 20]

    static func main() async throws {
        let chosen = CommandLine.arguments.dropFirst()
        if chosen.first == "--once" { return try await callOnce(Array(chosen)[1]) }
        try FileManager.default.createDirectory(atPath: scratch, withIntermediateDirectories: false)
        defer { try? FileManager.default.removeItem(atPath: scratch) }
        for name in ["HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"] {
            setenv(name, scratch, 1)
        }
        let cases: KeyValuePairs<String, @Sendable () async throws -> Void> = [
            "calls": calls, "streams": streams, "files": files, "program": program, "c": inC, "python": inPython,
            "tool": tool, "vault": vault, "fetch": fetch,
        ]
        for (name, run) in cases where chosen.isEmpty || chosen.contains(name) {
            try await Task.detached(operation: run).value
        }
    }

    static func compare(_ name: String, _ size: String, _ work: Work, beside reference: Work) async throws {
        report("feature.\(name).\(size)", try await median(work))
        report("feature.\(name).\(size)", try await median(reference), peer: "reference")
    }

    static func expect<Value: Equatable>(_ value: Value, _ wanted: Value) throws {
        if value != wanted { throw WrongValue() }
    }

    static func calls() async throws {
        let intercepted = client.with(interceptors: [PassThrough()])
        for (size, count) in recordCounts {
            let records = Array(Record.table.prefix(count))
            func mirror(by client: some Mirroring) -> Work {
                { try expect(await client.mirror(records: records), records) }
            }
            func reject() async throws {
                do { try await client.reject(records) } catch let error as Rejection {
                    return try expect(error.records, records)
                }
                throw WrongValue()
            }
            try await compare("interceptor", size, mirror(by: intercepted), beside: mirror(by: client))
            try await compare("error", size, reject, beside: mirror(by: client))
            try await compare("actor", size, mirror(by: ActorMirrorClient()), beside: mirror(by: client))
            try await compare("main-actor", size, mirror(by: MainActorMirrorClient()), beside: mirror(by: client))
        }
    }

    static func streams() async throws {
        for (size, count, bytes) in [("small", 16, 256), ("large", 256, 64 << 10)] {
            let piece = Data(repeating: 1, count: bytes)
            let server = try BareServer { socket in
                while drain(socket, limit: 1) == 1 { for _ in 0..<count { send(piece, to: socket) } }
            }
            func bare() throws {
                send(Data([1]), to: server.socket)
                try expect(drain(server.socket, limit: count * bytes), count * bytes)
            }
            try await compare(
                "stream-down", size,
                {
                    try expect(
                        await client.pieces(count: count, bytes: bytes).reduce(0) { $0 + $1.count }, count * bytes)
                },
                beside: bare)
            try await compare(
                "stream-up", size,
                {
                    let pieces = AsyncThrowingStream(sending: { send in for _ in 0..<count { try await send(piece) } })
                    try expect(await client.take(pieces), count * bytes)
                }, beside: bare)
        }
    }

    static func files() async throws {
        for (size, bytes) in byteCounts {
            let (path, copy) = ("\(scratch)/input", "\(scratch)/copy")
            try Data(repeating: 1, count: bytes).write(to: URL(filePath: path))
            let server = try BareServer { socket in
                while drain(socket, limit: 1) == 1, drain(path: path) == bytes { send(Data([1]), to: socket) }
            }
            func bare() throws {
                send(Data([1]), to: server.socket)
                try expect(drain(server.socket, limit: 1), 1)
            }
            try await compare(
                "file", size, { try expect(await client.read(SharedFile(reading: path)), bytes) }, beside: bare)
            try await compare("path", size) {
                try expect(await client.readByPath(SharedFile(reading: path)), bytes)
            } beside: {
                try FileManager.default.copyItem(atPath: path, toPath: copy)
                try bare()
                unlink(copy)
            }
        }
    }

    static func program() async throws {
        for (size, bytes) in byteCounts {
            try await compare("program", size) {
                try expect(await client.output(bytes: bytes), bytes)
            } beside: {
                try expect(output(of: ["/usr/bin/head", "-c", "\(bytes)", "/dev/zero"]).utf8.count, bytes)
            }
        }
    }

    static func inC() async throws {
        for (size, bytes) in [("small", 64), ("large", 1 << 20)] {
            let message = Small(payloadBytes: bytes)
            let server = try BareServer { socket in
                while drain(socket, limit: bytes) == bytes { send(message.payload, to: socket) }
            }
            try await compare("c", size) {
                try expect(await CEchoClient().echo(message), message)
            } beside: {
                send(message.payload, to: server.socket)
                try expect(drain(server.socket, limit: bytes), bytes)
            }
        }
    }

    /// Scripts/bench has put the helper beside this program, and its environment in the folder above.
    static func inPython() async throws {
        var ends: [Int32] = [-1, -1]
        socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends)
        let words = ["\(folder)/../../python/bin/python", "\(folder)/../../../Python/mirror.py", "--bare"]
        let python = try spawn(words, to: ends[1])
        close(ends[1])
        defer {
            close(ends[0])
            waitpid(python, nil, 0)
        }
        for (size, count) in recordCounts {
            let records = Array(Record.table.prefix(count))
            try await compare("python", size) {
                try expect(await PythonMirrorClient().mirror(records: records), records)
            } beside: {
                send(try JSONEncoder().encode(records) + [0x0A], to: ends[0])
                try expect(JSONDecoder().decode([Record].self, from: receive(from: ends[0], until: 0x0A)), records)
            }
        }
    }

    static func tool() async throws {
        for (size, count) in recordCounts {
            let records = Array(Record.table.prefix(count))
            let arguments = String(decoding: try JSONEncoder().encode([records]), as: UTF8.self)
            let tool = ["\(folder)/bulkhead", "call", "\(folder)/ActorHelper", "mirror", arguments]
            try expect(JSONDecoder().decode([Record].self, from: Data(output(of: tool).utf8)), records)
            try await compare("tool", size) {
                _ = try output(of: tool)
            } beside: {
                _ = try output(of: ["\(folder)/FeatureHost", "--once", arguments])
            }
        }
    }

    /// What a program in Swift would do in place of `bulkhead call`.
    private static func callOnce(_ arguments: String) async throws {
        let records = try JSONDecoder().decode([[Record]].self, from: Data(arguments.utf8))[0]
        print(
            String(
                decoding: try JSONEncoder().encode(await ActorMirrorClient().mirror(records: records)), as: UTF8.self))
    }

    static func vault() async throws {
        let vault = try await Vault(.owner("Benchmarks"))
        for (size, bytes) in [("small", 32), ("large", 64 << 10)] {
            let (secret, path) = (Data(repeating: 1, count: bytes), "\(scratch)/secret")
            func store() throws {
                let file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0o600)
                defer { close(file) }
                send(secret, to: file)
                try expect(fsync(file), 0)
            }
            try await compare("vault-write", size) {
                try await vault.register(secret: secret, as: "passing")
                try await vault.deregister("passing")
            } beside: {
                for _ in 0..<2 { try store() }
            }
            try await vault.register(secret: secret, as: size)
            let server = try BareServer { socket in
                while drain(socket, limit: 1) == 1, let data = try? Data(contentsOf: URL(filePath: path)) {
                    send(data, to: socket)
                }
            }
            try await compare("vault-read", size) {
                try expect(await vault.secret(named: size), secret)
            } beside: {
                send(Data([1]), to: server.socket)
                try expect(drain(server.socket, limit: bytes), bytes)
            }
        }
    }

    static func fetch() async throws {
        for (size, bytes) in byteCounts {
            let server = try WebServer(body: Data(repeating: 1, count: bytes))
            try await compare("fetch", size) {
                try expect(await client.fetch(server.url), bytes)
            } beside: {
                try expect(output(of: ["/usr/bin/curl", "--silent", "--noproxy", "*", server.url]).utf8.count, bytes)
            }
        }
    }
}
