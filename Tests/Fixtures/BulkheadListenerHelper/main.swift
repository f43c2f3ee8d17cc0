import XPC

/// A helper in the style of an XPC service, which only says which point it serves.
struct Binding {
    @AppExtensionPoint.Bind var point: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.listener") }
}

/// Replies with the message and a "new" endpoint of its own, or with what the endpoint "ask" answers.
struct Peer: XPCPeerHandler {
    func handleIncomingRequest(_ message: XPCDictionary) -> XPCDictionary? {
        if let endpoint: XPCEndpoint = message["ask"] {
            return try? XPCSession(endpoint: endpoint).sendSync(message: .init())
        }
        var reply = XPCDictionary()
        message.copy(into: reply)
        if message["new", default: false] { reply["new"] = XPCListener { $0.accept { _ in Peer() } }.endpoint }
        return reply
    }
}

if CommandLine.arguments[0].hasSuffix("/choosy") {
    _ = try XPCListener(service: "bulkhead.listener", requirement: .isFromSameTeam()) { $0.accept { _ in Peer() } }
} else {
    _ = try XPCListener(service: "bulkhead.listener") { $0.accept { _ in Peer() } }
}
dispatchMain()
