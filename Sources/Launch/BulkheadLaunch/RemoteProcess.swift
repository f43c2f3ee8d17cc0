internal import BulkheadManifest
internal import BulkheadSystem

/// A helper that another process starts and owns: a unit's supervisor or, if this process is a helper, its host's broker.
/// Hanging up the control socket ends it, and a report of its end comes the other way. docs/wire.md has the messages.
final class RemoteProcess: Sendable {
    private struct Report {
        var watch: Poller.Watch?
        var bytes: [UInt8] = []
        var usage: ResourceUsage?
    }

    private static let longestReport: Int = 64 << 10
    /// The first words of the lines that say how the helper ended, or why there is none. Any other line is news.
    private static let lastWords: Set<Substring> = ["exit", "signal", "refused"]

    private let control: Socket
    private let poller: Poller
    /// What starts the message of a refusal, and the message if there is no report.
    private let messages: (refusal: String, silence: String)
    private let report: Lock<Report> = Lock(Report())
    private let layers: Promise<Int> = Promise()
    private let stale: Promise<Void>
    private let ending: Promise<ProcessEnding> = Promise()
    /// A host watches a unit's files itself, and a broker tells its client.
    private let grantedFiles: GrantedFiles?

    static func launchThroughBroker(_ helper: HelperDescription, socket: Int32, loop: any EventDispatcher)
        throws(BulkheadError) -> LaunchedProcess
    {
        let point = helper.binding.point
        do {
            var ends = try DescriptorPair.sockets()
            try Inheritance.broker?.socket.send(point, attaching: [ends.numbers.second, socket])
            return try RemoteProcess(
                Socket(ends.takeFirst()), loop: loop, refusal: "The host did not start a helper for '\(point)'.",
                silence: "The host let go of the helper for '\(point)'."
            ).launched
        } catch {
            throw BulkheadError(launching: point, cause: error)
        }
    }

    init(
        _ control: consuming Socket, grantedFiles: GrantedFiles? = nil, loop: any EventDispatcher, refusal: String,
        silence: String
    ) throws(SystemError) {
        self.control = control
        self.grantedFiles = grantedFiles
        stale = grantedFiles?.stale ?? Promise()
        poller = loop.poller
        messages = (refusal, silence)
        try report.withLock { report throws(SystemError) in
            report.watch = try poller.watch(self.control.descriptor) { _ in self.read() }
        }
    }

    var launched: LaunchedProcess {
        LaunchedProcess(id: nil, layers: layers, stale: stale, ending: ending, kill: { self.control.stopSending() })
    }

    private func read() {
        var news: [[Substring]] = []
        let bytes = report.withLock { report -> [UInt8]? in
            guard let watch = report.watch else { return nil }
            var chunk = [UInt8](repeating: 0, count: 4096)
            var extras: Socket.Extras?
            switch chunk.withUnsafeMutableBytes({ try? control.receive(into: $0, extras: &extras) }) {
            case .nothingYet:
                return nil
            case .bytes(let count) where report.bytes.count < Self.longestReport:
                report.bytes += chunk.prefix(count)
                while let end = report.bytes.firstIndex(of: 0x0A) {
                    let words = String(decoding: report.bytes[..<end], as: UTF8.self).split(separator: " ")
                    if Self.lastWords.contains(words.first ?? "") { break }
                    news.append(words)
                    report.bytes.removeFirst(end + 1)
                }
                return nil
            case .bytes, .end, nil:
                report.watch = nil
                poller.cancel(watch)
                return report.bytes
            }
        }
        news.forEach(take)
        guard let bytes else { return }
        layers.fulfill(0)
        let unknown = BulkheadError.HelperExit(status: nil, signal: nil, standardError: "")
        ending.fulfill(
            ProcessEnding(report: bytes, usage: report.withLock { $0.usage }, refuser: messages.refusal)
                ?? ProcessEnding(
                    failure: BulkheadError(code: .helperExited, message: messages.silence, helperExit: unknown)))
    }

    private func take(news words: [Substring]) {
        let numbers = words.compactMap { Int($0) }
        switch (words.first, numbers.count) {
        case ("layers", 1): layers.fulfill(numbers[0])
        case ("stale", _): stale.fulfill(())
        case ("used", 2):
            let usage = ResourceUsage(processorMicroseconds: numbers[0], peakBytes: numbers[1] > 0 ? numbers[1] : nil)
            report.withLock { $0.usage = usage }
        default: break
        }
    }
}
