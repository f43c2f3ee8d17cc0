import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit

@main
struct Helper: WorkExtension, WorkImplementation {
    static let interceptors: [any CallInterceptor] = [Doorkeeper()]

    let counts = Counts()

    @AppExtensionPoint.Bind var eachCall: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.each-call") }
    @AppExtensionPoint.Bind var eachClient: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.each-client") }
    @AppExtensionPoint.Bind var grantedClient: AppExtensionPoint {
        AppExtensionPoint.Identifier("bulkhead.granted-client")
    }
    @AppExtensionPoint.Bind var roomy: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.roomy") }
    @AppExtensionPoint.Bind var common: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.common") }
    @AppExtensionPoint.Bind var pooled: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.pooled") }
    @AppExtensionPoint.Bind var limited: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.limited") }
    @AppExtensionPoint.Bind var forkedCall: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.forked-call") }
    @AppExtensionPoint.Bind var forkedPool: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.forked-pool") }
    @AppExtensionPoint.Bind var forkedClient: AppExtensionPoint {
        AppExtensionPoint.Identifier("bulkhead.forked-client")
    }
    @AppExtensionPoint.Bind var forkedLimited: AppExtensionPoint {
        AppExtensionPoint.Identifier("bulkhead.forked-limited")
    }

    static func prepareProcess() throws { try SetUp.perform() }

    func helperWillStop() { signOffIfAsked() }
}

/// Refuses a call whose "key" is wrong, and marks one whose key is right.
struct Doorkeeper: CallInterceptor {
    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult {
        guard let key = call.metadata["key"] else { return try await next(call) }
        guard key == "right" else { throw ProbeError.refused(reason: "wrong key for \(call.method)") }
        var call = call
        call.metadata["admitted"] = "yes"
        return try await next(call)
    }
}
