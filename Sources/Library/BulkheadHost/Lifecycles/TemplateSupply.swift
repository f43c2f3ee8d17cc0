internal import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// The templates of one extension with one set of settings: the one that new forks come from, any successor that is being set up, and earlier ones
/// that still have forks. It does what `TemplateRule` decides.
final class TemplateSupply: Sendable {
    /// Nil if the helper has to be executed.
    typealias Grant = Result<RunningTemplate?, BulkheadError>

    private struct Member {
        let template: RunningTemplate
        /// Its forks, and those that it is about to make.
        var claims: Int = 0
    }

    private struct State {
        var members: [ObjectIdentifier: Member] = [:]
        var current: RunningTemplate?
        var rule: TemplateRule = TemplateRule()
        var starting: Promise<RunningTemplate.Outcome>?
        var waiters: [Promise<Grant>] = []
        var unfitFiles: FileSnapshot?
        /// Since when `current` has had no fork.
        var idleSince: Instant = .never
        /// The alarm is only ever moved earlier, so that a fork doesn't cost a system call.
        var armedFor: Instant = .never
        /// What is to be done after unlocking.
        var effects: [@Sendable () -> Void] = []
    }

    private let identity: AppExtensionIdentity
    private let point: PointRecord
    private let registry: HelperRegistry
    private let idleTime: Duration
    private let alarm: Alarm = Alarm()
    private let state: Lock<State> = Lock(State())

    init(of identity: AppExtensionIdentity, point: PointRecord, registry: HelperRegistry) {
        self.identity = identity
        self.point = point
        self.registry = registry
        idleTime = point.policy.idleTimeoutMilliseconds == .max ? Policy().idleTimeout : point.policy.idleTimeout
    }

    /// Since when its template has had no fork, or `never` if it has a fork or no template.
    var idleSince: Instant { state.withLock { $0.current == nil ? .never : $0.idleSince } }

    /// `release` must follow for a template that is granted.
    func claim() -> Promise<Grant> {
        let grant = Promise<Grant>()
        update { $0.waiters.append(grant) }
        return grant
    }

    func release(_ template: RunningTemplate, forkHasCrashed: Bool = false) {
        update { state in
            state.members[ObjectIdentifier(template)]?.claims -= 1
            if forkHasCrashed, state.current === template { state.rule.forkCrashed() }
        }
    }

    /// Returns whether the grant still holds for the executable as it is now. If not, it is released, and later ones differ.
    func confirm(_ template: RunningTemplate?, files: FileSnapshot) -> Bool {
        guard let template else {
            return state.withLock { state in
                if state.unfitFiles?.hasSameFile(as: files) == false { state.unfitFiles = nil }
                return state.unfitFiles != nil
            }
        }
        if template.isUpToDate(with: files, limits: registry.limits(for: identity)) { return true }
        retire(template)
        release(template)
        return false
    }

    /// It makes no more forks, and ends with the last of those that it has.
    func retire(_ template: RunningTemplate) { update { if $0.current === template { $0.current = nil } } }

    /// Ends any set-up, and fails the helpers that are waiting for it.
    func giveUpSetUp(_ reason: BulkheadError) { state.withLock { $0.starting }?.fulfill(.failed(reason)) }

    /// Retires the current template. Returns the ends of the templates that have no forks.
    func stop() -> [Promise<ProcessEnding>] {
        let members = state.withLock { $0.members.values }
        update { $0.current = nil }
        return members.filter { $0.claims == 0 }.map(\.template.launched.process.ending)
    }

    /// Puts an event to the state, and then does all that it calls for.
    private func update(_ event: (inout State) -> Void) {
        let effects = state.withLock { state in
            event(&state)
            settle(&state, now: .now)
            for member in state.members.values where member.claims == 0 && member.template !== state.current {
                state.effects.append(member.template.launched.process.kill)
            }
            return exchange(&state.effects, with: [])
        }
        for effect in effects { effect() }
    }

    private func settle(_ state: inout State, now: Instant) {
        if state.unfitFiles != nil { answerWaiters(with: .success(nil), &state) }
        if let current = state.current, state.rule.mayFork {
            for _ in state.waiters { state.rule.forkBegan(now: now) }
            state.members[ObjectIdentifier(current)]!.claims += state.waiters.count
            answerWaiters(with: .success(current), &state)
        }
        let isIdle = state.current.map { state.members[ObjectIdentifier($0)]!.claims == 0 } ?? false
        state.idleSince = isIdle ? min(state.idleSince, now) : .never
        if isIdle, state.idleSince + idleTime <= now { state.current = nil }
        let due = state.current == nil || state.starting != nil ? .never : state.rule.successorIsDue
        if state.starting == nil, !state.waiters.isEmpty || due <= now { start(&state, now: now) }
        let next = min(due > now ? due : .never, isIdle && state.current != nil ? state.idleSince + idleTime : .never)
        guard next < state.armedFor else { return }
        state.armedFor = next
        // Only a helper claims a template, and that has started the loop.
        try! EventLoop.shared().timers.set(alarm, at: next) { self.update { $0.armedFor = .never } }
    }

    private func answerWaiters(with grant: Grant, _ state: inout State) {
        for waiter in exchange(&state.waiters, with: []) { state.effects.append { waiter.fulfill(grant) } }
    }

    private func start(_ state: inout State, now: Instant) {
        let outcome = Promise<RunningTemplate.Outcome>()
        let isSuccessor = state.current != nil
        state.starting = outcome
        state.effects.append { [self] in
            outcome.observe { self.startEnded(with: $0, since: now, isSuccessor: isSuccessor) }
            BlockingPool.run(.launch) { self.launch(for: outcome) }
        }
    }

    private func launch(for outcome: Promise<RunningTemplate.Outcome>) {
        let loop = try! EventLoop.shared()
        guard
            let template = RunningTemplate.launch(
                identity, point: point, limits: registry.limits(for: identity), outcome: outcome, loop: loop)
        else { return }
        registry.noteTemplate()
        // Its set-up counts as a claim.
        update { $0.members[ObjectIdentifier(template)] = Member(template: template, claims: 1) }
        outcome.observe { [self] _ in
            release(template)
            template.launched.process.ending.observe { [self] _ in
                update { state in
                    if state.current === template { state.current = nil }
                    state.members[ObjectIdentifier(template)] = nil
                }
            }
        }
        // This comes last, so that the template is the current one before its set-up's claim ends.
        template.awaitSetUp(outcome, loop: loop)
    }

    private func startEnded(with outcome: RunningTemplate.Outcome, since began: Instant, isSuccessor: Bool) {
        if case .failed(let error) = outcome, error.code != .helperStopped, !isSuccessor {
            registry.noteFailure(error, toStart: identity, at: began)
        }
        update { state in
            state.starting = nil
            if isSuccessor { state.rule.successorsStartEnded(since: began, now: .now) }
            switch outcome {
            case .ready(let template):
                if state.rule.crashes > 0 { state.effects.append { [self] in registry.replaceSpares(of: identity) } }
                state.current = template
                state.idleSince = .never
                state.rule.templateBecameReady(now: .now)
            case .unfit(let files):
                state.current = nil
                state.unfitFiles = files
            case .failed(let error):
                answerWaiters(with: .failure(error), &state)
            }
        }
    }
}
