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
            arguments.operands[1], arguments: given, among: executable.requireInterfaces(),
            types: executable.messageTypes)
        for warning in request.warnings { CurrentProcess.warn(warning) }
        if let type = request.method.unsendableType {
            throw Failure("'\(request.method.name)' has \(type) in its signature, which JSON can't stand for.")
        }
        let helper = try ChosenHelper(for: request.point, of: executable)
        let policy = helper.point.policy
        do {
            try await show(
                helper.makeCaller { CurrentProcess.warn("It called back \($0).") }.call(
                    request.method, limits: policy.limits, timeout: timeout ?? policy.callTimeout,
                    arguments: request.write),
                as: request.types[request.method.result]
            )
            return 0
        } catch let error as DynamicError {
            let value = try await Reply(error.value).json(as: request.types[error.typeName], isCompact: true)
            throw Failure("'\(request.method.name)' threw \(error.typeName): \(value)")
        }
    }

    private static func show(_ reply: UnreadValue, as type: ValueType) async throws {
        // The helper may have been handed this tool's standard output, where what it wrote comes first.
        await PipeRelay.settle(PipeRelay.allPipes, by: .never)
        guard case .stream(let element) = type.form.unwrapped, let stream = try reply.stream() else {
            return print(try await Reply(reply).json(as: type, isCompact: false))
        }
        CurrentProcess.flushOutputByLine()
        for try await item in stream { print(try await Reply(item).json(as: element, isCompact: true)) }
    }

    private static func parse(_ text: String?) throws -> JSON {
        let text = text ?? "{}"
        return try JSON(parsing: text == "-" ? Array(SharedFile(duplicating: STDIN_FILENO).rest()) : Array(text.utf8))
    }
}
