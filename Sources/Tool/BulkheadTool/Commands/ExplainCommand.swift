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
    /// For all the denials so far, by the helper's name. One that these cover isn't reported.
    private static let remedies: Lock<[String: Remedies]> = Lock([:])
    /// Those of a program are dropped if it succeeds without them. A helper's own have no program.
    private static let needs: Lock<[Need]> = Lock([])

    private struct Need: Equatable {
        let helper: String
        let program: Int32?
        let remedy: Remedies.Remedy
    }

    static func run(_ arguments: Arguments) throws -> Int32 {
        let words = [try Executable.locate(arguments.operands[0])] + arguments.operands.dropFirst()
        setenv("BULKHEAD_LAUNCH", "direct", 1)
        let status = bulkhead_trace(words.map { strdup($0) } + [nil], reportRefusal, noteSuccess)
        guard status >= 0 else { throw Failure("Can't trace the host: \(SystemError(call: "ptrace", number: errno)).") }
        if reported.withLock({ $0.isEmpty }) { CurrentProcess.warn("No helper was denied anything.") }
        var needed: [String: Remedies] = [:]
        for need in needs.withLock({ $0 }) { _ = needed[need.helper, default: Remedies()].add(need.remedy) }
        if needed.isEmpty, remedies.withLock({ !$0.isEmpty }) {
            CurrentProcess.warn(
                "The programs succeeded all the same, so no permission is advised. If a result is wrong, see what was denied above."
            )
        } else if status == 0, !needed.isEmpty {
            CurrentProcess.warn("The host succeeded. If its results are right, its helpers need none of this.")
        }
        for (helper, remedies) in needed.sorted(by: { $0.key < $1.key }) {
            CurrentProcess.warn("Paste what \(helper) can't do without into its point's definition:")
            CurrentProcess.writeToStandardError(
                "\n" + remedies.lines(for: helper).map { "    \($0)\n" }.joined() + "\n")
        }
        return status
    }

    fileprivate static func excuse(_ program: Int32) { needs.withLock { $0.removeAll { $0.program == program } } }

    fileprivate static func report(_ raw: bulkhead_refusal) {
        guard let call = RefusedCall(raw), let denial = Denial(call) else { return }
        if let program = denial.program { _ = programs.withLock { $0.insert(.read(program)) } }
        if let remedy = denial.remedy, programs.withLock({ $0.contains(remedy) }) { return }
        var isNews = true
        if let remedy = denial.remedy {
            isNews = remedies.withLock { $0[call.helper, default: Remedies()].add(remedy) }
            let need = Need(helper: call.helper, program: call.program, remedy: remedy)
            needs.withLock { if !$0.contains(need) { $0.append(need) } }
        }
        let line = "\(call.helper) was denied \(denial.text)"
        if isNews, reported.withLock({ $0.insert(line).inserted }) { CurrentProcess.warn(line) }
    }
}

private func reportRefusal(_ refusal: UnsafePointer<bulkhead_refusal>) { ExplainCommand.report(refusal.pointee) }
private func noteSuccess(of process: Int32) { ExplainCommand.excuse(process) }
