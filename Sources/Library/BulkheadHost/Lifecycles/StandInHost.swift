internal import BulkheadDiscovery
internal import BulkheadLaunch
package import BulkheadManifest
package import BulkheadRuntime
package import BulkheadSystem
internal import Synchronization

/// The host in whose place the `bulkhead` tool calls helpers. Its points and helpers are then the ones on offer.
package struct StandInHost: Sendable {
    static let current: Lock<StandInHost?> = Lock(nil)

    let path: String
    let points: [PointRecord]
    /// Whether its helpers are those that are installed, and not those beside it.
    let usesUnits: Bool

    package init(path: String, points: [PointRecord], usesUnits: Bool) {
        self.path = path
        self.points = points
        self.usesUnits = usesUnits
    }
}

/// A client for a program that has no stubs.
package struct DynamicCaller: Sendable {
    /// Whether this process passes on others' calls, so that its own identity must meet no helper's requirement.
    static let isGateway: Atomic<Bool> = Atomic(false)

    fileprivate let route: HelperRoute
    fileprivate let callbacks: CallbackHost

    package static func speakForOthers() { isGateway.store(true, ordering: .relaxed) }

    /// - Throws: `DynamicError` for an error of the interface's own.
    package func call(
        _ method: InterfaceRecord.Method, limits: Limits, timeout: Duration, arguments: (_WireWriter) throws -> Void
    ) async throws -> UnreadValue {
        let body = try DynamicValue.body(limits: limits, timeout: timeout, arguments)
        let header = CallHeader(
            method: method.name, signature: method.signature, deadline: (Instant.now + timeout).nanoseconds)
        let call = OutgoingCall(header, body: body)
        call.host = callbacks
        return try await UnreadValue(outcome: route.send(call), limits: limits)
    }
}

extension AppExtensionIdentity {
    package func caller(at point: PointRecord, for host: StandInHost, callbacks: any SessionHandler) -> DynamicCaller {
        StandInHost.current.withLock { $0 = host }
        return DynamicCaller(route: HelperRoute(to: self, point: point), callbacks: CallbackHost(callbacks))
    }

    /// Starts other points' helpers for a process of this one that a unit runs, until that closes the channel.
    package func broker(on channel: OpenFile, at point: PointRecord, for host: StandInHost) async throws {
        StandInHost.current.withLock { $0 = host }
        let broker = try Broker(
            for: admit(to: point), socket: Socket(received: channel), budget: Broker.Budget(), loop: EventLoop.shared()
        )
        await broker.closed.value()
    }
}
