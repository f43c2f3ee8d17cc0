internal import BulkheadLinux
internal import BulkheadManifest
internal import BulkheadSession
internal import Glibc
internal import Synchronization

/// A helper that a unit runs, reached through its supervisor. docs/wire.md gives what the two say to each other.
final class SupervisedProcess: LaunchedProcess {
    private static let longestReport: Int = 64 << 10

    private let control: Socket
    private let unit: InstalledUnit
    private let name: String
    private let loop: EventLoop
    private let report: Mutex<(bytes: [UInt8], watch: Poller.Watch?)> = Mutex(([], nil))
    private let exit: ExitNotice = ExitNotice()

    /// The host makes the socket pair and sends one end, so it needn't wait for the unit to start.
    static func launch(
        _ helper: HelperDescription, through unit: InstalledUnit, loop: EventLoop
    ) throws(BulkheadError) -> (SocketTransport, any LaunchedProcess) {
        do {
            var sockets = try DescriptorPair.sockets()
            let socket = Socket(sockets.takeFirst())
            socket.reportSender(true)
            let process = SupervisedProcess(
                try Socket(connectingTo: unit.socketPath), unit: unit, name: helper.name, loop: loop)
            try process.control.send(
                "bulkhead 1 \(helper.policy.hash) \(helper.tighterLimits.list)\n", attaching: sockets.numbers.second)
            try process.report.withLock { report throws(SystemError) in
                report.watch = try loop.poller.watch(process.control.descriptor) { _ in process.read() }
            }
            let limit = helper.policy.limits.messageBytes
            return (SocketTransport(socket, peer: .firstSender, largestBody: limit, loop: loop), process)
        } catch {
            throw BulkheadError(launching: helper.name, cause: error, advice: advice(for: error, unit: unit))
        }
    }

    private static func advice(for error: SystemError, unit: InstalledUnit) -> String {
        switch error.number {
        case _ where unit.isMasked: "An administrator has masked its unit, \(unit.name)."
        case EACCES:
            "Its unit, \(unit.name), doesn't let this user connect. Install it with --allow-user or --allow-group."
        case ENOENT, ECONNREFUSED:
            "Its unit is installed but not listening. Run `\(unit.scope.command("systemctl")) start \(unit.name)`."
        default: "See `\(unit.scope.command("systemctl")) status \(unit.name)`."
        }
    }

    private init(_ control: consuming Socket, unit: InstalledUnit, name: String, loop: EventLoop) {
        self.control = control
        (self.unit, self.name, self.loop) = (unit, name.printable, loop)
    }

    var id: Int32? { nil }

    func onExit(_ handler: @escaping @Sendable (ProcessEnding) -> Void) { exit.observe(on: loop, handler) }

    func kill() { control.stopSending() }

    private func read() {
        let bytes = report.withLock { report -> [UInt8]? in
            guard let watch = report.watch else { return nil }
            var chunk = [UInt8](repeating: 0, count: 4096)
            var extras: Socket.Extras?
            switch chunk.withUnsafeMutableBytes({ try? control.receive(into: $0, extras: &extras) }) {
            case .nothingYet:
                return nil
            case .bytes(let count) where report.bytes.count < Self.longestReport:
                report.bytes += chunk.prefix(count)
                return nil
            case .bytes, .end, nil:
                report.watch = nil
                loop.poller.cancel(watch)
                return report.bytes
            }
        }
        if let bytes { exit.post(ending(from: bytes)) }
    }

    private func ending(from report: [UInt8]) -> ProcessEnding {
        let line = report.prefix { $0 != HelperOutput.lineFeed }
        let words = String(decoding: line, as: UTF8.self).split(separator: " ")
        let text = HelperOutput.ending(of: Array(report.dropFirst(line.count + 1)))
        switch (words.first, words.last.flatMap { Int32($0) }) {
        case ("exit", let status?):
            return ProcessEnding(status: .exited(status), standardError: text)
        case ("signal", let signal?):
            return ProcessEnding(status: .signalled(signal), standardError: text)
        case ("refused", _):
            let code: BulkheadError.Code = words.last == "sandbox" ? .sandboxUnavailable : .launchFailed
            let message = "The unit \(unit.name) did not start the helper '\(name)'. \(text)"
            return ProcessEnding(status: .unknown, failure: BulkheadError(code: code, message: message))
        default:
            let message =
                "The unit of the helper '\(name)' failed to start, or was killed. See `\(unit.journalCommand)`."
            let exit = BulkheadError.HelperExit(status: nil, signal: nil, standardError: "")
            return ProcessEnding(
                status: .unknown, failure: BulkheadError(code: .helperExited, message: message, helperExit: exit))
        }
    }
}
