internal import BulkheadPeers
public import BulkheadRuntime
internal import BulkheadSystem

/// The `@main` type of a helper that implements an interface.
///
/// Conform your type to the generated protocol that refines this one, such as `AnalyzerExtension`.
///
/// One instance serves all calls, and several calls may run at once. Make the type an actor if its calls must take
/// turns.
public protocol HelperExtension: Sendable {
    /// Creates the helper's one instance, at launch.
    ///
    /// Calls wait until the initializer returns. If it throws, the calls fail, and their error's message quotes what it
    /// threw. Mark yours `@MainActor` if it needs that actor.
    nonisolated(nonsending) init() async throws

    /// Does the set-up that needs no input, such as loading a library's data, inside the sandbox and before `init()`.
    ///
    /// With ``AppExtensionPoint/ForkFromTemplate``, this method runs once in the template, and each fork starts with what
    /// it has left in memory. It must then leave no thread running, so it can't use tasks or Dispatch's concurrent
    /// queues. Without that attribute, it runs each time that the helper starts.
    ///
    /// If it throws, the calls fail, and their error's message quotes what it threw. By default it does nothing.
    static func prepareProcess() throws

    /// The interceptors that each incoming call passes through, outermost first.
    ///
    /// There are none by default.
    static var interceptors: [any CallInterceptor] { get }

    /// Lets the helper clean up before an orderly exit.
    ///
    /// Bulkhead calls this method once, after the last call, when the helper is idle, stopped or replaced, or when
    /// its host exits normally. The method has one second to return, or two seconds in a shared service.
    /// After that time, the helper exits anyway.
    ///
    /// Bulkhead doesn't call the method after a crash, when the host is killed, or in a stuck or `.perCall` helper.
    func helperWillStop() async
}

extension HelperExtension {
    /// By default, a helper has nothing to prepare.
    public nonisolated static func prepareProcess() throws {}

    /// By default, a helper has no interceptors.
    public nonisolated static var interceptors: [any CallInterceptor] { [] }

    /// By default, a helper does nothing before it stops.
    public nonisolated func helperWillStop() async {}
}

extension BulkheadStub {
    /// Serves calls until the host exits or releases the helper, and then exits the process.
    @_documentation(visibility: internal) @MainActor
    public static func _runHelper<Helper: HelperExtension, Handler: InterfaceHandler>(
        _ type: Helper.Type, _ makeHandler: @escaping @Sendable (Helper) -> Handler
    ) async {
        let process = HelperProcess.start {
            // Each fork would otherwise search the program for the answer.
            _ = Helper.self is any Actor.Type
            try Helper.prepareProcess()
        } inFork: { fork in
            Task.detached(executorPreference: fork.loop) { await serve(in: fork, makeHandler) }
        }
        await serve(in: process, makeHandler)
        // The main task stays suspended, which leaves the main actor free for handlers.
        await withUnsafeContinuation { (_: UnsafeContinuation<Void, Never>) in }
    }

    private nonisolated(nonsending) static func serve<Helper: HelperExtension>(
        in process: HelperProcess, _ makeHandler: (Helper) -> some InterfaceHandler
    ) async {
        do {
            let helper = try await Helper()
            HelperProcess.willStop.withLock { $0 = { await helper.helperWillStop() } }
            let handler = makeHandler(helper)
            process.serve { request in
                request.accept { session in
                    if !process.isShared { Activities.announce(in: session.session) }
                    return handler
                }
            }
        } catch {
            HelperProcess.fail("The helper's init() threw: \(SandboxAdvice.describe(error))")
        }
    }
}
