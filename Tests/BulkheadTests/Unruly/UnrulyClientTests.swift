import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

/// A process with a named listener.
private final class Service {
    let program: Program
    private let scratch: Scratch

    init(_ step: String) async throws {
        scratch = try Scratch()
        program = try Program(
            [probeHost, "service", "\(step)=a", "linger"], environment: ["XDG_RUNTIME_DIR": scratch.path])
        try await eventually { program.lines == ["listening"] }
    }

    deinit {
        kill(program.id, SIGKILL)
        waitpid(program.id, nil, 0)
    }

    func connect() throws -> RawPeer { RawPeer(try Socket(connectingTo: scratch.path + "/bulkhead/services/a")) }

    func answersAnotherClient() async throws -> Bool {
        try await runHost("service", "ask=a", environment: ["XDG_RUNTIME_DIR": scratch.path])
            == ["hello from \(getuid())"]
    }
}

/// The tests act for clients of a listener.
@Suite(.serialized, .timeLimit(.minutes(5))) struct UnrulyClientTests {
    init() {
        var limit = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        limit.rlim_cur = max(limit.rlim_cur, min(limit.rlim_max, 4096))
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
    }

    @Test(arguments: ["listen-slowly", "listen-with-slow-sessions"])
    func openingAndEndingSessionsFasterThanTheyAreHandled(step: String) async throws {
        let service = try await Service(step)
        let (client, before) = (try service.connect(), ownStatus("VmHWM", of: "\(service.program.id)"))
        try await client.write(.hello(Limits()))
        for first in stride(from: 1, to: 60_000, by: 200) as StrideTo<SessionID> {
            let frames = stride(from: first, to: first + 200, by: 2).flatMap {
                [Frame(.open($0)), Frame(.goodbye($0, lastAccepted: 0, reason: ""))]
            }
            try #require(await client.write(frames.flatMap { RawPeer.bytes(of: $0) }))
        }
        try await client.write(.hello(Limits()))
        #expect(try await client.ending().contains("second hello"))
        #expect((ownStatus("VmHWM", of: "\(service.program.id)") - before) >> 10 < 8)
        try service.program.inputSocket().send("go\n")
        #expect(try await service.answersAnotherClient())
    }

    /// The listener's requirement refuses this process, and takes the other client.
    @Test(arguments: 0...2) func moreConnectionsThanThereIsRoomForWithNoSession(framesSent: Int) async throws {
        let service = try await Service("listen-for-itself")
        let crowd = try (0..<520).map { _ in try service.connect() }
        for client in crowd {
            for frame in [Frame(.hello(Limits())), Frame(.open(1))].prefix(framesSent) { try client.send(frame) }
        }
        #expect(try await service.answersAnotherClient())
        #expect(try await crowd[0].ending().contains("to make room"))
    }

    @Test func aConnectionWithASessionKeepsItsPlace() async throws {
        let service = try await Service("listen")
        let first = try service.connect()
        try first.greet()
        try first.call("", body("a"))
        #expect(try await first.answer() == "ok")
        let crowd = try (0..<520).map { _ in try service.connect() }
        #expect(try await crowd[0].ending().contains("to make room"))
        try first.call("", body("a"), id: 2)
        #expect(try await first.answer() == "ok")
    }
}
