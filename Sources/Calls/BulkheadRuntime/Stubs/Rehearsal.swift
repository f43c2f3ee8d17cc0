package import BulkheadManifest
package import BulkheadSystem
internal import FoundationEssentials

/// A call that a template makes to itself, on one thread and with none of the user's code.
///
/// A process's first call takes several times as long as later ones, while Swift builds its records of types and the loader
/// binds functions. After a rehearsal, each fork inherits those.
package enum Rehearsal {
    private struct Line: Codable, Sendable {
        enum Mood: String, Codable {
            case plain
        }

        var number: Int = 1
        var size: UInt64? = 2
        var share: Double = 0.5
        var isSpoken: Bool = true
        var text: String = "a line that is too long to be stored inline"
        var bytes: Data = Data(count: 64)
        var moods: [Mood] = [.plain]
    }

    package struct Handler: InterfaceHandler {
        package static var errorTypes: BulkheadStub.ErrorTypes { [:] }
        package var interceptors: [any CallInterceptor] { [] }

        package nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult {
            try call.begin()
            var arguments = call.arguments()
            let line = try arguments.next { try $0.next(Line.self) }
            try arguments.finish()
            return try call.reply { try $0.append(line) }
        }
    }

    /// `serve` connects a helper's side to the socket, as a fork will. No descriptor is left open.
    package static func perform(limits: Limits, serve: (EventLoop, consuming Socket, Handler) throws -> Connection)
        throws
    {
        let loop = try EventLoop.withNoThreads()
        var ends = try DescriptorPair.sockets()
        let host = Connection(.host, socket: Socket(ends.takeFirst()), settings: .init(limits: limits), loop: loop)
        let helper = try serve(loop, Socket(ends.takeSecond()), Handler())
        let session = try host.openSession()
        try host.start { _ in }
        let body = try _WireWriter.body(limits: limits, context: Coding.dynamic) { try $0.append(Line()) }
        try session.start(OutgoingCall(CallHeader(method: "say(_:)", signature: "(Line) -> Line"), body: body) { _ in })
        loop.runUntilIdle()
        // Closing a socket with bytes unread would take a thread.
        for connection in [host, helper] { connection.stopSending() }
        loop.runUntilIdle()
        for connection in [host, helper] { connection.close(BulkheadError(code: .sessionClosed, message: "")) }
        loop.runUntilIdle()
    }
}
