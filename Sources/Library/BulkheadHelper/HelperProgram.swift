public import BulkheadRuntime
internal import BulkheadSystem
public import FoundationEssentials
internal import Glibc

/// A program that a default-level helper runs inside its own sandbox.
///
/// ```swift
/// let result = try await HelperProgram("pdftotext", arguments: [path, "-"]).run().checked()
/// ```
///
/// Use this type in place of Foundation's `Process`, which fails in a sandbox that has no loopback network. A helper
/// with `EnhancedSecurity()` can't run programs.
///
/// When the program ends, Bulkhead ends every process that the program started. Cancelling the task that runs the
/// program kills the program and all of those processes. A call's timeout cancels its handler's task, and so has the
/// same effect.
public struct HelperProgram: Sendable {
    /// What a program reads as its standard input.
    public struct Input: Sendable {
        enum Source {
            case nothing
            case data(Data)
            case file(SharedFile)
        }

        let source: Source

        /// The program has no input, and reads end-of-file at once.
        public static let nothing: Input = Input(source: .nothing)

        /// The program reads these bytes.
        public static func data(_ data: Data) -> Input { Input(source: .data(data)) }

        /// The program reads this file, pipe or socket, from its current offset.
        ///
        /// To open a file by name, as `/dev/stdin`, a program needs a copy of it. There is room for 256 MiB of copies on
        /// disk or, under a `TemporaryDiskLimit`, for 16 MiB in memory. If a program fails, and reports that it was
        /// denied a file that had no room, `run` throws `programFailed`.
        public static func file(_ file: SharedFile) -> Input { Input(source: .file(file)) }
    }

    /// How a program ended, and what it wrote.
    public struct Result: Sendable {
        static let quotedBytes: Int = 2000

        let name: String
        let ending: ExitStatus
        /// The end of its output, if its standard error went there.
        let combinedEnd: Data?
        /// Whether its input was a file that it could not open by name.
        let lacksInputCopy: Bool
        /// Everything that the program wrote to standard output, or no bytes if a closure read the output instead.
        public internal(set) var standardOutput: Data = Data()
        /// The last 64 KiB that the program wrote to standard error, or no bytes if that went to standard output.
        public let standardError: Data

        /// The program's exit status, or nil if a signal killed it.
        public var status: Int32? { if case .exited(let status) = ending { status } else { nil } }
        /// The signal that killed the program, or nil if it exited.
        public var signal: Int32? { if case .signalled(let signal) = ending { signal } else { nil } }

        /// Returns this result if the program exited with the status 0, and otherwise throws.
        ///
        /// - Throws: ``BulkheadError`` with the code `programFailed`. Its message quotes the end of the program's
        ///   standard error, or of its output if it has `combinesOutput`.
        @discardableResult
        public func checked() throws -> Result {
            guard status != 0 else { return self }
            let lines = (combinedEnd ?? standardError).suffix(Self.quotedBytes).split(separator: 0x0A).map {
                String(decoding: $0, as: UTF8.self).printable
            }
            let stream = combinedEnd == nil ? "standard error" : "output"
            let words = lines.isEmpty ? "" : " Its \(stream) ended with:\n" + lines.joined(separator: "\n")
            let note =
                " It could read its standard input but not open /dev/stdin, because the helper had no room for a copy of "
                + "the file. Have it read the input itself, as '-' often does, or give it a path from withPath(named:)."
            throw BulkheadError(
                code: .programFailed,
                message: "The program '\(name.printable)' \(ending).\(lacksInputCopy ? note : "")\(words)")
        }
    }

    /// The program's path, or a name without a slash to look for on the `PATH`.
    public var executable: String
    /// The program's arguments, which are passed unchanged and without a shell.
    public var arguments: [String]
    /// Environment variables for the program, which add to or replace those of the helper.
    public var environment: [String: String]
    /// The program's working directory, or nil to use the helper's.
    ///
    /// The helper's working directory starts as its temporary folder.
    public var workingDirectory: String?
    /// The program's standard input.
    public var input: Input
    /// Whether the program's standard error goes to its standard output, as with a shell's `2>&1`.
    public var combinesOutput: Bool

    /// Describes a program, without starting it.
    public init(
        _ executable: String, arguments: [String] = [], environment: [String: String] = [:],
        workingDirectory: String? = nil,
        input: Input = .nothing, combinesOutput: Bool = false
    ) {
        self.executable = executable
        self.arguments = arguments
        self.environment = environment
        self.workingDirectory = workingDirectory
        self.input = input
        self.combinesOutput = combinesOutput
    }

    /// Runs the program until it ends, and collects its output.
    ///
    /// This method doesn't throw when the program exits with a status other than 0, or is killed by a signal. Call
    /// ``Result/checked()`` on the result to treat those as errors.
    ///
    /// - Parameter outputLimitBytes: The most bytes of standard output to collect. A program that writes more is killed. The
    ///   default is 16 MiB.
    /// - Throws: ``BulkheadError`` with the code `programFailed` if the program can't be started, exceeds the limit or
    ///   fails for want of a copy of its input (see ``Input/file(_:)``),
    ///   or `permissionDenied` under `EnhancedSecurity()`. If the task is cancelled, the method kills the program and
    ///   then throws `CancellationError`.
    public nonisolated(nonsending) func run(outputLimitBytes: Int = 16 << 20) async throws -> Result {
        var output = Data()
        var result = try await run(readingOutput: { piece in
            guard piece.count <= outputLimitBytes - output.count else {
                throw failure("wrote more than \(outputLimitBytes) bytes, its outputLimitBytes, and was ended")
            }
            output += piece
        })
        result.standardOutput = output
        return result
    }

    /// Runs the program until it ends, and passes its standard output to `body` as the output arrives.
    ///
    /// If `body` is slow, the program waits for it. If `body` throws or the task is cancelled, the method kills the
    /// program before it throws.
    ///
    /// - Throws: The error that `body` throws, or `CancellationError`. Otherwise ``BulkheadError`` with the code
    ///   `programFailed` if the program can't be started or fails for want of a copy of its input, or
    ///   `permissionDenied` under `EnhancedSecurity()`.
    public nonisolated(nonsending) func run(
        readingOutput body: nonisolated(nonsending) (Data) async throws -> Void
    ) async throws -> Result {
        try Task.checkCancellation()
        let input: ProgramInput
        do { input = try await ProgramInput(self.input) } catch let error as SystemError {
            throw failure("could not be started: \(error.reason)", cause: error)
        }
        defer { input.finish() }
        let (ending, errors) = try await RunningProgram(self, input: input.file).follow(body)
        let result = Result(
            name: executable, ending: ending, combinedEnd: combinesOutput ? errors : nil,
            lacksInputCopy: input.lacksCopy, standardError: combinesOutput ? Data() : errors)
        return input.wasRefused(accordingTo: errors) ? try result.checked() : result
    }

    /// Runs the program until it ends, and passes its standard output to `body` one line at a time.
    ///
    /// A line ends at a line feed, at a carriage return, which programs use to redraw their progress, or at the two
    /// together. Empty lines arrive too. A line that is longer than 64 KiB arrives in pieces, which are divided between
    /// characters. Bytes that are not UTF-8 become U+FFFD, so use ``run(readingOutput:)`` for other encodings.
    ///
    /// Errors, cancellation and a slow `body` have the same effects as in ``run(readingOutput:)``.
    public nonisolated(nonsending) func run(
        readingLines body: nonisolated(nonsending) (String) async throws -> Void
    ) async throws -> Result {
        var splitter = LineSplitter()
        let result = try await run(readingOutput: { piece in
            for line in splitter.lines(endedBy: piece) { try await body(line) }
        })
        for line in splitter.finish() { try await body(line) }
        return result
    }

    /// `what` completes "The program …".
    func failure(_ what: String, cause: SystemError? = nil) -> BulkheadError {
        BulkheadError(
            code: .programFailed, message: "The program '\(executable.printable)' \(what).",
            cause: cause.flatMap { POSIXErrorCode(rawValue: $0.number) }.map { POSIXError($0) })
    }
}
