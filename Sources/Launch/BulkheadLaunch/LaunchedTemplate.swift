package import BulkheadSystem
internal import CBulkheadLinux

/// A template that a launcher has started, and the way to have it make forks. Killing its process ends them all.
package final class LaunchedTemplate: Sendable {
    /// The helper has to be executed each time.
    package struct Unfit: Error {
        /// It completes "… because".
        package let reason: String
    }

    package enum Verdict: Sendable {
        case ready
        case hasThreads
        case unfit(Unfit)
        /// It has ended without a word, and its process's ending says why.
        case ended
    }

    typealias Fork = @Sendable (_ channel: borrowing Socket, LaunchInputs) throws -> LaunchedProcess

    package let process: LaunchedProcess
    /// Fulfilled when its set-up is over.
    package let verdict: Promise<Verdict> = Promise()
    private let channel: Socket
    private let makeFork: Fork
    private let watch: Lock<Poller.Watch?> = Lock(nil)

    /// It kills the process if it throws.
    init(
        _ process: LaunchedProcess, speakingOn channel: consuming Socket, loop: any EventDispatcher,
        fork: @escaping Fork
    )
        throws(SystemError)
    {
        self.process = process
        self.channel = channel
        makeFork = fork
        do throws(SystemError) {
            try watch.withLock { watch throws(SystemError) in
                watch = try loop.poller.watch(self.channel.descriptor) { [self] _ in readVerdict(poller: loop.poller) }
            }
        } catch {
            process.kill()
            throw error
        }
    }

    /// For a template that is ready. It blocks until there is a fork, under direct launch.
    package func fork(with inputs: LaunchInputs) throws -> LaunchedProcess {
        let fork = try makeFork(channel, inputs)
        let observer = process.stale.observe { fork.stale.fulfill(()) }
        fork.ending.observe { [stale = process.stale] _ in stale.removeObserver(observer) }
        return fork
    }

    private func readVerdict(poller: Poller) {
        var bytes = [UInt8](repeating: 0, count: 8192)
        var extras: Socket.Extras?
        let received = bytes.withUnsafeMutableBytes { try? channel.receive(into: $0, extras: &extras) }
        guard received != .nothingYet, let watch = watch.withLock({ $0.take() }) else { return }
        poller.cancel(watch)
        guard case .bytes(let count) = received else {
            _ = verdict.fulfill(.ended)
            return
        }
        verdict.fulfill(Self.verdict(in: String(decoding: bytes.prefix(count - 1), as: UTF8.self)))
    }

    /// A helper that knows nothing of templates sends its hello.
    private static func verdict(in line: String) -> Verdict {
        if line == BULKHEAD_TEMPLATE_READY { return .ready }
        if line == BULKHEAD_TEMPLATE_HAS_THREADS { return .hasThreads }
        let reason =
            line.hasPrefix(BULKHEAD_TEMPLATE_UNFIT)
            ? String(line.dropFirst(BULKHEAD_TEMPLATE_UNFIT.count)).printableLine
            : "it is in Python, has a `main` of its own or was built with another release of Bulkhead"
        return .unfit(Unfit(reason: reason))
    }
}
