import BulkheadProbeAPI
import Foundation
import XPC

private struct Greeter: XPCPeerHandler {
    func handleIncomingRequest(_ text: String) -> (any Encodable)? { "\(text) from \(getuid())" }
}

extension Host {
    /// A listener answers with its user's ID.
    static func runService(_ step: Substring, _ name: String) async throws {
        let accept: @Sendable (XPCListener.IncomingSessionRequest) -> XPCListener.IncomingSessionRequest.Decision = {
            $0.accept { (text: String) in "\(text) from \(getuid())" }
        }
        switch step {
        case "listen":
            _ = try XPCListener(service: name, incomingSessionHandler: accept)
            say("listening")
        case "listen-for-root":
            _ = try XPCListener(service: name, requirement: .isUser(0), incomingSessionHandler: accept)
            say("listening")
        case "listen-for-itself":
            let requirement = XPCPeerRequirement.isExecutable("/proc/self/exe")
            _ = try XPCListener(service: name, requirement: requirement, incomingSessionHandler: accept)
            say("listening")
        case "listen-slowly", "listen-with-slow-sessions":
            // Either the decisions or the accepted sessions' handlers wait for a line of input.
            let (stalled, stallsSessions) = (DispatchQueue(label: "stalled"), step != "listen-slowly")
            stalled.async { _ = readLine() }
            _ = try XPCListener(service: name, targetQueue: stallsSessions ? nil : stalled) { request in
                request.accept { session in
                    if stallsSessions { session.setTargetQueue(stalled) }
                    return Greeter()
                }
            }
            say("listening")
        case "ask-helper":
            _ = try XPCSession(xpcService: name).sendSync(message: XPCDictionary())
            say("answered by \(AppExtensionPoint.listener.helpers.running.map(\.id))")
        case "linger":
            try await Task.sleep(for: .seconds(600))
        case "ask":
            say(try XPCSession(machService: name).sendSync("hello"))
        case "ask-root":
            say(try XPCSession(machService: name, requirement: .isUser(0)).sendSync("hello"))
        case "ask-system":
            say(try XPCSession(machService: name, options: .privileged).sendSync("hello"))
        default: fatalError("unknown step \(step)")
        }
    }
}
