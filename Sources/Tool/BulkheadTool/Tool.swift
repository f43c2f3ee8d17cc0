internal import BulkheadRuntime
internal import BulkheadSystem

/// The `bulkhead` command.
package enum Tool {
    /// Bulkhead's version. Scripts/generate copies it to the manual page and the Python package.
    static let version: String = "3.0.0"

    static let summary: String = "Creates, inspects, calls and installs Bulkhead helpers"
    static let operandNote: String =
        "A HOST or EXECUTABLE is a path, or the name of a product that has been built beside this tool."

    static var helps: [Help] { commands.map { $0.help } }

    private static let commands: [any Command.Type] = [
        NewCommand.self, InspectCommand.self, CallCommand.self, VarlinkCommand.self, ExplainCommand.self,
        ListCommand.self, StatusCommand.self,
        InstallCommand.self,
        UninstallCommand.self, UnitsCommand.self, BundleCommand.self, AddCommand.self, RemoveCommand.self,
        EnableCommand.self, DisableCommand.self, KeygenCommand.self, SignCommand.self, VerifyCommand.self,
        CheckCompatCommand.self, AuditCommand.self, DoctorCommand.self, ManualCommand.self, CompletionCommand.self,
        BrokerCommand.self,
    ]

    /// Runs this process's command line. Returns the exit status: 0, 1 for a failure, or 2 for a mistake in arguments.
    package static func run() async -> Int32 {
        var words: [String] = []
        // CommandLine.arguments would replace what isn't UTF-8, and so give another path or value than was meant.
        for index in (0..<Int(CommandLine.argc)).dropFirst() {
            guard let word = CommandLine.unsafeArgv[index].flatMap({ String(validatingCString: $0) }) else {
                CurrentProcess.warn("Argument \(index) is not UTF-8.")
                return 2
            }
            words.append(word)
        }
        return await run(words)
    }

    private static func run(_ words: [String]) async -> Int32 {
        let asksForHelp = words.first == "help"
        let words = words.dropFirst(asksForHelp ? 1 : 0)
        let command = commands.first { $0.help.name == words.first }
        do {
            guard let command else { return try runWithoutCommand(words.first ?? (asksForHelp ? "--help" : nil)) }
            let arguments = try Arguments(words.dropFirst(), for: command.help)
            guard !asksForHelp, !arguments.has("--help") else {
                print(command.help.text)
                return 0
            }
            return try await command.run(arguments)
        } catch let error as UsageError {
            CurrentProcess.warn(
                "\(error.description)\nSee `bulkhead \(command.map { $0.help.name + " " } ?? "")--help`.")
            return 2
        } catch {
            CurrentProcess.warn("\(error)")
            return 1
        }
    }

    private static func runWithoutCommand(_ word: String?) throws(UsageError) -> Int32 {
        switch word {
        case "--help", "-h": print(overview)
        case "--version": print("bulkhead \(version)")
        case let word?: throw UsageError("'\(word)' is not a command.")
        case nil:
            CurrentProcess.writeToStandardError(overview + "\n")
            return 2
        }
        return 0
    }

    private static var overview: String {
        """
        \(summary).

        Usage: bulkhead COMMAND [ARGUMENT...]

        \(table(helps.map { [$0.name, $0.summary] }, indent: "  "))

        \(operandNote)
        `bulkhead COMMAND --help` says more, and `bulkhead --version` gives the version.

        Examples:
          swift run bulkhead new Notes
          swift run bulkhead call NotesHelper wordCount '{"in": "one two"}'
          swift run bulkhead install --user Notes
        """
    }
}

protocol Command: SendableMetatype {
    static var help: Help { get }
    /// Returns the exit status.
    static func run(_ arguments: Arguments) async throws -> Int32
}

struct UsageError: Error {
    let description: String

    init(_ description: String) { self.description = description }
}

struct Failure: Error, CustomStringConvertible {
    let description: String

    init(_ description: String) { self.description = description }
}
