import Foundation
import XPC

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
