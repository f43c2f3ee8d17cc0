internal import BulkheadManifest
internal import BulkheadPeers
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Dispatch
internal import Glibc
internal import Synchronization

/// This process in its role as a helper. Unlike a host's, it is Bulkhead's to configure and to end.
final class HelperProcess: Sendable {
    /// The memory limit counts each thread's whole stack, and the default of 8 MiB would soon use it up.
    private static let threadStackBytes: Int = 2 << 20

    /// What the launcher has said, which is the same for all of a template's forks.
    private struct Settings {
        let limits: Limits
        let servicePolicy: SharedService.Settings? = .fromEnvironment()
        let signers: String? = CurrentProcess.environmentValue(Handover.signersVariable)
    }

    let loop: EventLoop
    private let settings: Settings
    private let socket: Lock<Socket?>
    private static let isTaken: Atomic<Bool> = Atomic(false)
    static let willStop: Lock<(@Sendable () async -> Void)?> = Lock(nil)

    var isShared: Bool { settings.servicePolicy != nil }

    /// For a listener: this process, if it was launched as a helper and nothing serves its host yet.
    static func ifUnserved() -> HelperProcess? {
        guard CurrentProcess.environmentValue(Handover.limitsVariable) != nil,
            !isTaken.exchange(true, ordering: .relaxed)
        else { return nil }
        // The user's own `main` has begun, so it is too late to be a template.
        _ = Template.takeRequest()
        return HelperProcess(takeOver(isTemplate: false), loop: EventLoop.shared)
    }

    /// Takes over what the launcher left, and calls `prepare`. A template doesn't return. Each of its forks calls `inFork`
    /// instead, which must not wait, on the thread that then runs the event loop.
    static func start(
        preparingWith prepare: @escaping @Sendable () throws -> Void,
        inFork: @escaping @Sendable (HelperProcess) -> Void
    )
        -> HelperProcess
    {
        let isTemplate = Template.takeRequest()
        let settings = takeOver(isTemplate: isTemplate)
        if isTemplate { rehearse(settings) }
        do { try prepare() } catch { fail("The helper's prepareProcess() threw: \(SandboxAdvice.describe(error))") }
        guard isTemplate else { return HelperProcess(settings, loop: EventLoop.shared) }
        Template.serveForks {
            let process = HelperProcess(settings, loop: EventLoop.sharedWithoutThread)
            inFork(process)
            process.loop.serve()
        }
    }

    /// It only saves time, so a failure is ignored.
    private static func rehearse(_ settings: Settings) {
        try? Rehearsal.perform(limits: settings.limits) { loop, socket, handler in
            let offers = SessionOffers(limits: settings.limits, loop: loop, frameTime: nil) {
                $0.accept { _ in handler }
            }
            return try offers.connect(socket, signers: settings.signers) { _ in }
        }
    }

    /// It comes before any of the user's code can start a thread or a program.
    private static func takeOver(isTemplate: Bool) -> Settings {
        guard let limits = CurrentProcess.environmentValue(Handover.limitsVariable).flatMap(Limits.init) else {
            fail("This program is a helper: its host starts it when it is needed. Run the host instead.", status: 2)
        }
        _ = Inheritance.isHelper
        let settings = Settings(limits: limits)
        let forbidsNewCode = CurrentProcess.environmentValue(Handover.noNewCodeVariable) != nil
        for name in [
            Handover.limitsVariable, Handover.idleVariable, Handover.stuckVariable, Handover.noNewCodeVariable,
            Handover.signersVariable, Handover.streamGraceVariable,
        ] {
            CurrentProcess.removeEnvironmentValue(name)
        }
        for number in [Handover.socket, Handover.broker.descriptor] { _ = fcntl(number, F_SETFD, FD_CLOEXEC) }
        if !isTemplate { Inheritance.takeAll() }
        Thread.takeSignals.store(true, ordering: .relaxed)
        CurrentProcess.flushOutputByLine()
        CurrentProcess.setDefaultStackSize(threadStackBytes)
        do { if forbidsNewCode { try CurrentProcess.forbidNewCode(isTemplate: isTemplate) } } catch {
            fail("Can't set up the helper: \(error).")
        }
        return settings
    }

    private init(_ settings: Settings, loop: () throws -> EventLoop) {
        self.settings = settings
        Inheritance.takeAll()
        do {
            self.loop = try loop()
            socket = Lock(try Socket(inherited: Handover.socket))
        } catch {
            Self.fail("Can't set up the helper: \(error).")
        }
    }

    /// Serves on the event loop's threads. The process exits when its connection ends or, if shared, when it is idle.
    func serve(on queue: DispatchQueue? = nil, _ requestHandler: @escaping RequestHandler) {
        guard let socket = socket.withLock({ $0.take() }) else { preconditionFailure("a helper serves once") }
        let offers = SessionOffers(
            limits: settings.limits, loop: loop, queue: queue,
            frameTime: settings.servicePolicy.map { _ in SessionOffers.usualFrameTime }, handler: requestHandler)
        do {
            if let servicePolicy = settings.servicePolicy {
                try SharedService(channel: socket, policy: servicePolicy, loop: loop, offers: offers).start()
            } else {
                _ = try offers.connect(socket, signers: settings.signers) {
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
