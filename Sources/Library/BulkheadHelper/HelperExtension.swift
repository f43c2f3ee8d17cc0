internal import BulkheadPeers
public import BulkheadRuntime
internal import BulkheadSystem

/// The `@main` type of a helper that implements an interface. Conform to the generated protocol that refines this,
/// such as `AnalyzerExtension`.
///
/// One instance serves all calls, and several may run at once. Make it an actor to have them take turns.
public protocol HelperExtension: Sendable {
    /// Called once, at launch. Calls wait until it returns; if it throws, they fail with its error in their message.
    @MainActor init() async throws

    /// What each call passes through on its way in, outermost first. There are none by default.
    static var interceptors: [any CallInterceptor] { get }

    /// Called once before an orderly exit, after the last call: when the helper is idle, stopped, restarted or upgraded.
    ///
    /// It has a second to return, or two in a shared service, and the helper then exits anyway. It is not called after a
    /// crash, when the host has died, or for a helper that is killed, as a `.perCall` one is.
    func helperWillStop() async
}

extension HelperExtension {
    /// None.
    public nonisolated static var interceptors: [any CallInterceptor] { [] }

    /// Does nothing.
    public nonisolated func helperWillStop() async {}
}

extension BulkheadStub {
    /// Runs a helper of this type.
    @MainActor
    public static func runHelper<Helper: HelperExtension, Handler: InterfaceHandler>(
        _ type: Helper.Type, _ makeHandler: @MainActor (Helper) -> Handler
    ) async {
        await runHelper {
            let helper = try await Helper()
            HelperProcess.willStop.withLock { $0 = { await helper.helperWillStop() } }
            return makeHandler(helper)
        }
    }

    /// Runs a helper: serves the host until it goes or lets go, and then exits.
    @MainActor
    public static func runHelper<Handler: InterfaceHandler>(_ makeHandler: @MainActor () async throws -> Handler) async
    {
        let process = HelperProcess()
        do {
            let handler = try await makeHandler()
            process.serve { request in
                request.accept { session in
                    if !process.isShared { Activities.announce(in: session.session) }
                    return handler
                }
            }
        } catch {
            HelperProcess.fail("The helper's init() threw: \(SandboxAdvice.describe(error))")
        }
        // The main task stays suspended, which leaves the main actor free for handlers.
        await withUnsafeContinuation { (_: UnsafeContinuation<Void, Never>) in }
    }
}
