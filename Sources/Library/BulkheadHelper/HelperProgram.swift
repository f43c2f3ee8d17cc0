public import BulkheadRuntime
internal import BulkheadSystem
public import FoundationEssentials
internal import Glibc

/// A program for a default-level helper to run, inside the helper's own sandbox.
///
/// ```swift
/// let result = try await HelperProgram("pdftotext", arguments: [path, "-"]).run().checked()
/// ```
///
/// When the program ends, so does every process that it has started. Cancelling the task, as the call's deadline does,
/// ends them all too.
public struct HelperProgram: Sendable {
    /// What a program reads as its standard input.
    public struct Input: Sendable {
        enum Source {
            case nothing
            case data(Data)
            case file(SharedFile)
        }

        let source: Source

        /// It is at the end of its input at once.
        public static let nothing: Input = Input(source: .nothing)

        /// It reads these bytes.
        public static func data(_ data: Data) -> Input { Input(source: .data(data)) }

        /// It reads this file, pipe or socket, from its present offset.
        public static func file(_ file: SharedFile) -> Input { Input(source: .file(file)) }
    }

    /// How a program ended, and what it wrote.
    public struct Result: Sendable {
        let name: String
        let ending: ExitStatus
        /// All of its standard output. It is empty if that was streamed.
        public internal(set) var standardOutput: Data = Data()
        /// The last 64 KiB of its standard error.
        public let standardError: Data

        /// The exit status, if it exited.
        public var status: Int32? { if case .exited(let status) = ending { status } else { nil } }
        /// The signal, if one killed it.
        public var signal: Int32? { if case .signalled(let signal) = ending { signal } else { nil } }

        /// Returns this result if the status is 0.
        ///
        /// - Throws: Otherwise ``BulkheadError`` with the code `programFailed`, which quotes its standard error.
        @discardableResult
        public func checked() throws -> Result {
            guard status != 0 else { return self }
            let lines = standardError.suffix(2000).split(separator: 0x0A).map {
                String(decoding: $0, as: UTF8.self).printable
            }
            let words = lines.isEmpty ? "" : " Its standard error ended with:\n" + lines.joined(separator: "\n")
            throw BulkheadError(code: .programFailed, message: "The program '\(name.printable)' \(ending).\(words)")
        }
    }

    /// A name to look for on the `PATH`, or a path.
    public var name: String
    /// Each is passed as it is. No shell reads them.
    public var arguments: [String]
    /// Variables to set, on top of the helper's own.
    public var environment: [String: String]
    /// Its working directory. Nil is the helper's, which starts as the helper's temporary folder.
    public var folder: String?
    /// Its standard input.
    public var input: Input
    /// Whether its standard error goes to its standard output, as with a shell's `2>&1`.
    public var combinesOutput: Bool

    /// Describes the program. Nothing starts until it is run.
    public init(
        _ name: String, arguments: [String] = [], environment: [String: String] = [:], folder: String? = nil,
        input: Input = .nothing, combinesOutput: Bool = false
    ) {
        self.name = name
        self.arguments = arguments
        self.environment = environment
        self.folder = folder
        self.input = input
        self.combinesOutput = combinesOutput
    }

    /// Runs it to its end, and collects its output. A status other than 0 is not an error: see ``Result/checked()``.
    ///
    /// - Parameter outputLimit: The most bytes of standard output to take. The default is 16 MiB.
    /// - Throws: ``BulkheadError`` with the code `programFailed` if it can't be started or goes over the limit, or
    ///   `permissionDenied` under `EnhancedSecurity()`. `CancellationError` once it has been ended by cancellation.
    public nonisolated(nonsending) func run(outputLimit: Int = 16 << 20) async throws -> Result {
        var output = Data()
        var result = try await run(readingOutput: { piece in
            guard piece.count <= outputLimit - output.count else {
                throw failure("wrote more than the outputLimit of \(outputLimit) bytes, and was ended")
            }
            output += piece
        })
        result.standardOutput = output
        return result
    }

    /// Runs it to its end, and gives `body` its standard output as that comes. While `body` is slow, the program waits.
    /// If `body` throws, the program is ended and the error is thrown on.
    public nonisolated(nonsending) func run(
        readingOutput body: nonisolated(nonsending) (Data) async throws -> Void
    ) async throws -> Result {
        try Task.checkCancellation()
        let (ending, errors) = try await RunningProgram(self).follow(body)
        return Result(name: name, ending: ending, standardError: errors)
    }

    /// The same, a line at a time. A line ends at a line feed or a carriage return, which is how programs redraw their
    /// progress, or else after 64 KiB. Empty lines are left out.
    public nonisolated(nonsending) func run(
        readingLines body: nonisolated(nonsending) (String) async throws -> Void
    ) async throws -> Result {
        var line: [UInt8] = []
        let result = try await run(readingOutput: { piece in
            for byte in piece {
                let endsLine = byte == 0x0A || byte == 0x0D
                if !endsLine { line.append(byte) }
                guard endsLine && !line.isEmpty || line.count == 64 << 10 else { continue }
                try await body(String(decoding: exchange(&line, with: []), as: UTF8.self))
            }
        })
        if !line.isEmpty { try await body(String(decoding: line, as: UTF8.self)) }
        return result
    }

    /// `what` completes "The program …".
    func failure(_ what: String, cause: SystemError? = nil) -> BulkheadError {
        BulkheadError(
            code: .programFailed, message: "The program '\(name.printable)' \(what).",
            cause: cause.flatMap { POSIXErrorCode(rawValue: $0.number) }.map { POSIXError($0) })
    }
}
