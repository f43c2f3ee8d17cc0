import Bulkhead

struct Tracing: CallInterceptor {
    /// The `traceparent` of the span that the current task is in.
    @TaskLocal static var span: String?
    let record: @Sendable (_ call: CallContext, _ parent: String?, _ time: Duration) -> Void

    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult {
        func random(digits: Int) -> String { String((1...digits).map { _ in "0123456789abcdef".randomElement()! }) }
        let parent = call.isIncoming ? call.metadata["traceparent"] : Self.span
        let known = parent?.wholeMatch(of: #/00-([0-9a-f]{32})-[0-9a-f]{16}-([0-9a-f]{2})/#)
        let span = "00-\(known?.1 ?? random(digits: 32)[...])-\(random(digits: 16))-\(known?.2 ?? "01")"
        var call = call
        call.metadata["traceparent"] = span
        let start = ContinuousClock.now
        defer { record(call, parent, .now - start) }
        return try await Self.$span.withValue(span) { try await next(call) }
    }
}
