internal import BulkheadSystem
internal import CBulkheadTracer
internal import Glibc

enum ExplainCommand: Command {
    static let help: Help = Help(
        name: "explain", summary: "Run a host, and say what the sandbox denies its helpers",
        usage: "HOST [ARGUMENT...]",
        details:
            "It ends with the permissions to paste. The helpers are launched directly, and run more slowly. The status is\n"
            + "the host's.",
        operands: 1...Int.max, passesRestOn: true, examples: ["Notes draft.txt"])

    private static let reported: Lock<Set<String>> = Lock([])
    /// Reading the programs that a helper may not run, which would not help.
    private static let programs: Lock<Set<Remedies.Remedy>> = Lock([])
    private static let remedies: Lock<[String: Remedies]> = Lock([:])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let words = [try Executable.locate(arguments.operands[0])] + arguments.operands.dropFirst()
        setenv("BULKHEAD_LAUNCH", "direct", 1)
        let status = bulkhead_trace(words.map { strdup($0) } + [nil], reportRefusal)
        guard status >= 0 else { throw Failure("Can't trace the host: \(SystemError(call: "ptrace", number: errno)).") }
        if reported.withLock({ $0.isEmpty }) { CurrentProcess.warn("No helper was denied anything.") }
        if status == 0, remedies.withLock({ !$0.isEmpty }) {
            CurrentProcess.warn("The host succeeded. If its results are right, its helpers need none of this.")
        }
        for (helper, remedies) in remedies.withLock({ $0 }).sorted(by: { $0.key < $1.key }) {
            CurrentProcess.warn("Paste what \(helper) can't do without into its point's definition:")
            CurrentProcess.writeToStandardError(
                "\n" + remedies.lines(for: helper).map { "    \($0)\n" }.joined() + "\n")
        }
        return status
    }

    fileprivate static func report(_ raw: bulkhead_refusal) {
        guard let call = RefusedCall(raw), let denial = Denial(call) else { return }
        if let program = denial.program { _ = programs.withLock { $0.insert(.read(program)) } }
        if let remedy = denial.remedy, programs.withLock({ $0.contains(remedy) }) { return }
        var isNews = true
        if let remedy = denial.remedy {
            isNews = remedies.withLock { $0[call.helper, default: Remedies()].add(remedy) }
        }
        let line = "\(call.helper) was denied \(denial.text)"
        if isNews, reported.withLock({ $0.insert(line).inserted }) { CurrentProcess.warn(line) }
    }
}

private func reportRefusal(_ refusal: UnsafePointer<bulkhead_refusal>) { ExplainCommand.report(refusal.pointee) }
