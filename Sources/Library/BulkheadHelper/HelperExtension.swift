internal import BulkheadPeers
public import BulkheadRuntime

/// The `@main` type of a helper that implements an interface. Conform to the generated protocol that refines this,
/// such as `AnalyzerExtension`.
///
/// One instance serves all calls, and several may run at once. Make it an actor to have them take turns.
public protocol HelperExtension: Sendable {
    /// Called once, at launch. Calls wait until it returns; if it throws, they fail with its error in their message.
    @MainActor init() async throws

    /// What each call passes through on its way in, outermost first. There are none by default.
    static var interceptors: [any CallInterceptor] { get }
}

extension HelperExtension {
    /// None.
    public nonisolated static var interceptors: [any CallInterceptor] { [] }
}

extension BulkheadStub {
    /// Runs a helper: serves the host until it goes or lets go, and then exits.
    @MainActor
    public static func runHelper<Handler: InterfaceHandler>(_ makeHandler: @MainActor () async throws -> Handler) async
    {
        let process = HelperProcess()
        do {
            let handler = try await makeHandler()
            process.serve { $0.accept { _ in handler } }
        } catch {
            HelperProcess.fail("The helper's init() threw: \(SandboxAdvice.describe(error))")
        }
        // The main task stays suspended, which leaves the main actor free for handlers.
        await withUnsafeContinuation { (_: UnsafeContinuation<Void, Never>) in }
    }
}
