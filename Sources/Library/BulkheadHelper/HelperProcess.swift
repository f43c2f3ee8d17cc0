internal import BulkheadManifest
internal import BulkheadPeers
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Dispatch
internal import Synchronization

/// This process in its role as a helper. Unlike a host's, it is Bulkhead's to configure and to end.
final class HelperProcess: Sendable {
    /// The memory limit counts each thread's whole stack, and the default of 8 MiB would soon use it up.
    private static let threadStackBytes: Int = 2 << 20

    private let limits: Limits
    private let loop: EventLoop
    private let socket: Lock<Socket?>
    private let servicePolicy: SharedService.Settings?
    private let signers: String?
    private static let isTaken: Atomic<Bool> = Atomic(false)
    static let willStop: Lock<(@Sendable () async -> Void)?> = Lock(nil)

    var isShared: Bool { servicePolicy != nil }

    /// For a listener: this process, if it was launched as a helper and nothing serves its host yet.
    static func ifUnserved() -> HelperProcess? {
        guard CurrentProcess.environmentValue(Handover.limitsVariable) != nil else { return nil }
        return isTaken.exchange(true, ordering: .relaxed) ? nil : HelperProcess(preparingWith: nil)
    }

    /// Takes over what the launcher left, before any of the user's code can start a thread or a program.
    ///
    /// In a template it returns only in the forks. With no `prepare`, the user's code has begun, so it can't be a template.
    init(preparingWith prepare: (@Sendable () throws -> Void)?) {
        guard let limits = CurrentProcess.environmentValue(Handover.limitsVariable).flatMap(Limits.init) else {
            Self.fail(
                "This program is a helper: its host starts it when it is needed. Run the host instead.", status: 2)
        }
        self.limits = limits
        _ = Inheritance.isHelper
        servicePolicy = SharedService.Settings.fromEnvironment()
        signers = CurrentProcess.environmentValue(Handover.signersVariable)
        let forbidsNewCode = CurrentProcess.environmentValue(Handover.noNewCodeVariable) != nil
        for name in [
            Handover.limitsVariable, Handover.idleVariable, Handover.stuckVariable, Handover.noNewCodeVariable,
            Handover.signersVariable, Handover.streamGraceVariable,
        ] {
            CurrentProcess.removeEnvironmentValue(name)
        }
        let isTemplate = Template.takeRequest() && prepare != nil
        Thread.takeSignals.store(true, ordering: .relaxed)
        CurrentProcess.flushOutputByLine()
        CurrentProcess.setDefaultStackSize(Self.threadStackBytes)
        let prepareOrExit: @Sendable () -> Void = {
            do { try prepare?() } catch {
                Self.fail("The helper's prepareProcess() threw: \(SandboxAdvice.describe(error))")
            }
        }
        do {
            if forbidsNewCode { try CurrentProcess.forbidNewCode(isTemplate: isTemplate) }
            if isTemplate { try Template.serveForks(after: prepareOrExit) }
            _ = (Inheritance.broker, Inheritance.isBrokered, Inheritance.clientDescription)
            socket = Lock(try Socket(inherited: Handover.socket))
            if !isTemplate { prepareOrExit() }
            loop = try EventLoop.shared()
        } catch {
            Self.fail("Can't set up the helper: \(error).")
        }
    }

    /// Serves on the event loop's threads. The process exits when its connection ends or, if shared, when it is idle.
    func serve(on queue: DispatchQueue? = nil, _ requestHandler: @escaping RequestHandler) {
        guard let socket = socket.withLock({ $0.take() }) else { preconditionFailure("a helper serves once") }
        let offers = SessionOffers(
            limits: limits, loop: loop, queue: queue,
            frameTime: servicePolicy.map { _ in SessionOffers.usualFrameTime }, handler: requestHandler)
        do {
            if let servicePolicy {
                try SharedService(channel: socket, policy: servicePolicy, loop: loop, offers: offers).start()
            } else {
                _ = try offers.connect(socket, signers: signers) {
                    Self.exit(after: offers, failure: $0.code == .protocolViolation ? $0.message : nil)
                }
            }
        } catch {
            Self.fail("Can't reach the host: \(error).")
        }
    }

    /// Exits soon. Messages that came before the end, and cancellation handlers, may still be on their queues.
    static func exit(after offers: SessionOffers, within seconds: Int = 1, isStuck: Bool = false, failure: String?) {
        if !isStuck, let willStop = willStop.withLock({ $0.take() }) {
            offers.unfinished.enter()
            Task.detached(executorPreference: try? EventLoop.shared()) {
                await willStop()
                offers.unfinished.leave()
            }
        }
        // The loop's threads may all be blocked, and Dispatch is slow to start one.
        let finish: @Sendable () -> Void = {
            _ = offers.unfinished.wait(timeout: .now() + .seconds(seconds))
            BeforeExit.run()
            if let failure { Self.fail(failure) }
            CurrentProcess.end(status: 0)
        }
        do { try Thread.start(name: "bulkhead-exit", finish) } catch { finish() }
    }

    static func fail(_ message: String, status: Int32 = 1) -> Never {
        CurrentProcess.writeToStandardError(message + "\n")
        CurrentProcess.end(status: status)
    }
}
