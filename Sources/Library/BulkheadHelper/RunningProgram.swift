internal import BulkheadRuntime
internal import BulkheadSystem
internal import CBulkheadLinux
internal import FoundationEssentials
internal import Glibc

/// One run of a `HelperProgram`. Its keeper ends all that it has started, and only then ends itself.
final class RunningProgram: Sendable {
    private static let pieceBytes: Int = 64 << 10
    private static let keptErrorBytes: Int = 64 << 10

    private let child: ChildProcess
    private let output: Descriptor
    private let errors: Descriptor
    private let loop: EventLoop
    private let combinesOutput: Bool
    private let javaNotice: JavaNotice?

    init(_ program: HelperProgram, input: OpenFile) throws {
        let environment = ProgramEnvironment.current().merging(program.environment) { $1 }
        let java = ProgramEnvironment.javaVariable
        javaNotice = JavaNotice(
            given: environment[java], own: program.environment[java] ?? CurrentProcess.environmentValue(java))
        var request = ChildProcess.Request(
            path: try program.path(among: environment), descriptors: (-1, -1, -1, -1))
        request.name = program.executable
        request.arguments = program.arguments
        request.environment = environment
        request.directory = program.workingDirectory
        request.isHelpersProgram = true
        // Under a system unit, a chosen path works only in a process that has its descriptor.
        for (name, path) in environment where name.hasPrefix(Handover.chosenPrefix) {
            if let number = Int32(path.trimmingPrefix("/proc/self/fd/")) { request.keptDescriptors.append(number) }
        }
        do {
            let loop = try EventLoop.shared()
            defer { extendLifetime(input) }
            var outputEnds = try DescriptorPair.pipe()
            var errorEnds = try DescriptorPair.pipe()
            let errorEnd = program.combinesOutput ? outputEnds.numbers.second : errorEnds.numbers.second
            request.descriptors = (input.number, outputEnds.numbers.second, errorEnd, -1)
            let output = outputEnds.takeFirst()
            let errors = errorEnds.takeFirst()
            try output.makeNonblocking()
            try errors.makeNonblocking()
            child = try ChildProcess(request)
            extendLifetime(outputEnds)
            extendLifetime(errorEnds)
            self.output = output
            self.errors = errors
            self.loop = loop
            combinesOutput = program.combinesOutput
        } catch let error as SystemError {
            let step = error.call == "chdir" ? "enter '\((program.workingDirectory ?? "").printable)'" : "be started"
            throw program.failure("could not \(step): \(error.reason)", cause: error)
        }
    }

    /// Returns the end of what it has written to its standard error, wherever that went. However this ends, the program
    /// and all of its processes have gone.
    nonisolated(nonsending) func follow(_ body: nonisolated(nonsending) (Data) async throws -> Void) async throws -> (
        ending: ExitStatus, errors: Data
    ) {
        do {
            return try await withTaskCancellationHandler {
                try await relay(to: body)
            } onCancel: {
                child.kill()
            }
        } catch {
            child.kill()
            _ = try await BlockingPool.perform(.reap) { [child] in child.reap() }
            throw error
        }
    }

    private nonisolated(nonsending) func relay(to body: nonisolated(nonsending) (Data) async throws -> Void)
        async throws -> (ending: ExitStatus, errors: Data)
    {
        var (hasOutput, hasErrors, lastErrors) = (true, true, Data())
        var ending: ExitStatus?
        var noticeInOutput = combinesOutput ? javaNotice : nil
        var noticeInErrors = combinesOutput ? nil : javaNotice
        while true {
            // What is in the pipes after its end is all. Another process may have been sent one, and hold it open.
            if ending == nil, child.hasEnded {
                ending = try await BlockingPool.perform(.reap) { [child] in child.reap().status }
            }
            try Task.checkCancellation()
            let piece = hasOutput ? try read(output, isOpen: &hasOutput, without: &noticeInOutput) : Data()
            let complaint = hasErrors ? try read(errors, isOpen: &hasErrors, without: &noticeInErrors) : Data()
            if !complaint.isEmpty { lastErrors = Data((lastErrors + complaint).suffix(Self.keptErrorBytes)) }
            if combinesOutput, !piece.isEmpty {
                let quoted = HelperProgram.Result.quotedBytes
                lastErrors = Data((lastErrors + piece.suffix(quoted)).suffix(quoted))
            }
            if !piece.isEmpty { try await body(piece) }
            guard piece.isEmpty, complaint.isEmpty else { continue }
            if let ending { return (ending, lastErrors) }
            try await waitForNews(fromOutput: hasOutput, fromErrors: hasErrors)
        }
    }

    /// Returns no bytes only if the pipe has none.
    private func read(_ pipe: borrowing Descriptor, isOpen: inout Bool, without notice: inout JavaNotice?) throws
        -> Data
    {
        while true {
            let piece = try read(pipe, isOpen: &isOpen)
            let kept = notice?.filter(piece) ?? piece
            if piece.isEmpty || !kept.isEmpty { return kept }
        }
    }

    private func read(_ pipe: borrowing Descriptor, isOpen: inout Bool) throws -> Data {
        try withUnsafeTemporaryAllocation(byteCount: Self.pieceBytes, alignment: 1) { space in
            let count = try pipe.read(into: space)
            isOpen = count != 0
            return Data(space.prefix(count ?? 0))
        }
    }

    private nonisolated(nonsending) func waitForNews(fromOutput: Bool, fromErrors: Bool) async throws {
        let (news, sender) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
        let watches: Lock<[Poller.Watch]> = Lock([])
        // The lock is held throughout, so that nothing is watched afresh before its last watch has gone.
        let stopWatching: @Sendable () -> Void = { [self] in
            watches.withLock { for watch in exchange(&$0, with: []) { loop.poller.cancel(watch) } }
        }
        let wake: @Sendable (Readiness) -> Void = { _ in
            stopWatching()
            sender.yield()
        }
        defer { stopWatching() }
        try watches.withLock { watches in
            watches.append(try loop.poller.watch(child.lifeline, wake))
            if fromOutput { watches.append(try loop.poller.watch(output, wake)) }
            if fromErrors { watches.append(try loop.poller.watch(errors, wake)) }
        }
        for await _ in news { break }
    }
}

extension HelperProgram {
    fileprivate func path(among variables: [String: String]) throws(BulkheadError) -> String {
        // Only the filter that forbids programs refuses this call.
        guard getsid(0) >= 0 else {
            throw BulkheadError(
                code: .permissionDenied,
                message:
                    "A helper with EnhancedSecurity() can't run '\(executable.printable)', or any program. Give its "
                    + "point the default sandbox.")
        }
        let texts = [executable, workingDirectory ?? ""] + arguments + environment.keys + environment.values
        guard !texts.contains(where: { $0.utf8.contains(0) }) else {
            throw failure("can't be given text with a null character in it")
        }
        if let odd = environment.keys.first(where: { $0.isEmpty || $0.utf8.contains(0x3D) }) {
            throw failure("can't be given a variable with the name \(odd.debugDescription)")
        }
        guard !executable.utf8.contains(0x2F) else { return executable }
        let folders = variables["PATH"] ?? BULKHEAD_HELPER_PATH
        let found = folders.split(separator: ":").map { "\($0)/\(executable)" }.first { path in
            (try? FileStatus(path: path)).map { $0.isRegular && $0.isExecutable } == true
        }
        guard let found else { throw failure("is not installed in any of \(folders.printable)") }
        return found
    }
}
