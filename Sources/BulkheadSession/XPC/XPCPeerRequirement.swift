internal import BulkheadLinux

/// Something that must be true of the other side of a session.
///
/// It is judged by what the kernel reported when the connection was made, never by what the peer says. A peer about
/// whom the kernel can't tell is refused.
public struct XPCPeerRequirement: Sendable, CustomDebugStringConvertible {
    private let test: @Sendable (Credentials) -> Bool

    /// What the peer must do, as in "run as user 1000".
    public let debugDescription: String

    private init(_ description: String, _ test: @escaping @Sendable (Credentials) -> Bool) {
        (debugDescription, self.test) = (description, test)
    }

    /// The peer runs as the user with this ID. 65534 never matches, since it also stands for any unknown user.
    public static func isUser(_ user: UInt32) -> XPCPeerRequirement {
        XPCPeerRequirement("run as user \(user)") { $0.user == user && user != Credentials.unmapped }
    }

    /// The peer runs as the same user as this process.
    public static func isSameUser() -> XPCPeerRequirement { isUser(CurrentProcess.user) }

    func isMet(by peer: Credentials?) -> Bool { peer.map(test) ?? false }

    func refusal(of peer: Credentials?) -> BulkheadError? {
        isMet(by: peer) ? nil : BulkheadError(code: .peerRefused, message: "The peer must \(debugDescription).")
    }
}
