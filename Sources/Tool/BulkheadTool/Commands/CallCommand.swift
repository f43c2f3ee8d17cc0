internal import Bulkhead
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Glibc

enum CallCommand: Command {
    static let help: Help = Help(
        name: "call", summary: "Call a helper's method, and print its reply as JSON",
        usage: "[--timeout SECONDS] EXECUTABLE METHOD [JSON]",
        details: """
            EXECUTABLE is a helper, or a host to call its helper. METHOD is a name, with its labels if it needs them. JSON is
            an object keyed by label, an array by position, or - to read standard input. Data is base64 both ways.
            A SharedFile is a path to read or {"write": PATH}, a SharedBuffer is base64 or {"read": PATH}, and a stream is an
            array. In a reply, files and buffers are base64, and a result that is a stream has one item on each line.
            """,
        options: [
            "--timeout SECONDS": "The call's deadline, in place of the point's",
            "--json": "Changes nothing: the reply is always JSON",
        ],
        operands: 2...3,
        examples: [#"NotesHelper wordCount '{"in": "one two"}'"#, #"Notes 'wordCount(in:)' '["one two"]'"#])

    static func run(_ arguments: Arguments) async throws -> Int32 {
        let timeout = try arguments.value("--timeout").map { text in
            guard let seconds = Double(text), seconds > 0, seconds < 1e9 else {
                throw UsageError("--timeout takes a positive number.")
            }
            return Duration.seconds(seconds)
        }
        let executable = try Executable(arguments.operands[0])
        let given = try parse(arguments.operands.dropFirst(2).first)
        let request = try Request(
            arguments.operands[1], arguments: given, among: interfaces(of: executable), types: executable.messageTypes)
        for warning in request.warnings { CurrentProcess.warn(warning) }
        let types = request.method.parameters.compactMap(\.type) + [request.method.result ?? ""]
        guard !types.contains(where: { $0.split { !$0.isLetter }.contains("XPCEndpoint") }) else {
            throw Failure("'\(request.method.name)' has XPCEndpoint in its signature, which JSON can't stand for.")
        }
        guard let point = executable.points.first(where: { $0.identifier == request.point }) else {
            throw Failure("'\(executable.name)' has no definition of '\(request.point)'.")
        }
        let identity =
            try executable.bindings.first { $0.point == request.point }.map {
                AppExtensionIdentity(binding: $0, executable: executable.path)
            }
            ?? HelperSearch(for: point, host: executable.path).only()

        let limits = point.policy.limits
        let body = try DynamicValue.body(
            of: request.values, limits: limits, timeout: timeout ?? point.policy.callTimeout)
        let deadline = Instant.now + (timeout ?? point.policy.callTimeout)
        let header = CallHeader(
            method: request.method.name, signature: request.method.signature, deadline: deadline.nanoseconds)
        switch try await identity.call(header, body: body, at: point, for: (executable.path, executable.points)) {
        case .reply(let body):
            try await show(DynamicValue(reply: body, limits: limits))
            return 0
        case .failure(let failure, let body) where !failure.errorType.isEmpty:
            let value = try await json(DynamicValue(reply: body, limits: limits).flattened(), isCompact: true)
            throw Failure("'\(request.method.name)' threw \(failure.errorType): \(value)")
        case .failure(let failure, _): throw BulkheadError(failure)
        case .error(let error): throw error
        case .cancelled: throw CancellationError()
        }
    }

    private static func show(_ reply: DynamicValue) async throws {
        guard let stream = reply.stream else { return print(try await json(reply.flattened())) }
        CurrentProcess.flushOutputByLine()
        for try await item in stream { print(try await json(item.flattened(), isCompact: true)) }
    }

    private static func interfaces(of executable: Executable) throws -> [InterfaceRecord] {
        try executable.requireManifest()
        let served = executable.bindings.map(\.point)
        let interfaces = executable.interfaces.filter { !$0.isHosts && (served.isEmpty || served.contains($0.point)) }
        guard !interfaces.isEmpty else {
            throw Failure(
                "'\(executable.name)' lists no methods to call: its point has no Interface, or it is not written in Swift."
            )
        }
        return interfaces
    }

    private static func parse(_ text: String?) throws -> JSON {
        guard let text else { return .record([]) }
        return try JSON(parsing: text == "-" ? Array(SharedFile(duplicating: STDIN_FILENO).rest()) : Array(text.utf8))
    }
}
