package import BulkheadRuntime
package import BulkheadSystem
internal import BulkheadTrust

/// A condition that the peer, the process on the other side of a session, must meet.
///
/// Give a requirement to a listener or a session, or call `checkCaller()` in a handler. Combine requirements with `&&`
/// and `||`.
///
/// Bulkhead checks a requirement against what the kernel reports. If the kernel can't tell, the peer is refused.
/// Checking anything but the user and the primary group needs Linux 6.5 or later, and the peer must be visible in
/// /proc. A sandboxed helper can't see its host there, so the helper's launcher tells the helper who has signed the
/// host.
public struct XPCPeerRequirement: Sendable, CustomDebugStringConvertible {
    /// Nil if the fact can't be established.
    private let test: @Sendable (Connection) -> Bool?

    /// What the peer on a connection, if there is one, must do.
    private let demand: @Sendable (Connection?) -> String

    /// A description of what the peer must do, as in "run as user 1000".
    public var debugDescription: String { demand(nil) }

    init(_ description: String, _ test: @escaping @Sendable (Connection) -> Bool?) {
        self.init(demand: { _ in description }, test: test)
    }

    private init(
        demand: @escaping @Sendable (Connection?) -> String, test: @escaping @Sendable (Connection) -> Bool?
    ) {
        (self.demand, self.test) = (demand, test)
    }

    /// Requires the peer to run as the user with this ID.
    ///
    /// The ID 65534 never matches, because it also stands for any unknown user.
    public static func isUser(_ user: UInt32) -> XPCPeerRequirement {
        XPCPeerRequirement("run as user \(user)") { $0.peer.map { $0.user == user && user != Credentials.unmapped } }
    }

    /// Requires the peer to run as the same user as this process.
    public static func isSameUser() -> XPCPeerRequirement { isUser(CurrentProcess.user) }

    /// Requires the peer to have the group with this ID as its primary group or as a supplementary group.
    ///
    /// The ID 65534 never matches.
    public static func isInGroup(_ group: UInt32) -> XPCPeerRequirement {
        XPCPeerRequirement("be in group \(group)") { connection in
            guard group != Credentials.unmapped else { return false }
            return connection.peer?.group == group ? true : connection.peerProcess?.groups?.contains(group)
        }
    }

    /// Requires the peer to run the executable that is at this path when the requirement is checked.
    ///
    /// A copy of the executable doesn't match. Nor does a peer that still runs an old file that an upgrade has
    /// replaced.
    public static func isExecutable(_ path: String) -> XPCPeerRequirement {
        XPCPeerRequirement("run \(path)") { connection in
            try? connection.peerProcess?.executable?.file.status().isSameFile(as: FileStatus(path: path))
        }
    }

    /// Requires the peer to run in the systemd system unit with this name.
    ///
    /// A template's name, such as `worker@.service`, matches each instance of the template.
    public static func isSystemUnit(_ name: String) -> XPCPeerRequirement {
        XPCPeerRequirement("be in the system unit \(name)") { connection in
            connection.peerProcess?.controlGroup.map { isUnit(name, atStartOf: $0[...]) }
        }
    }

    /// Requires the peer to run in the systemd user unit with this name, under the same user as this process.
    ///
    /// A template's name, such as `worker@.service`, matches each instance of the template.
    public static func isUserUnit(_ name: String) -> XPCPeerRequirement {
        XPCPeerRequirement("be in the user unit \(name)") { connection in
            connection.peerProcess?.controlGroup.map { path in
                let manager = path.drop { $0.hasSuffix(".slice") }
                return isUnit("user@\(CurrentProcess.user).service", atStartOf: manager)
                    && isUnit(name, atStartOf: manager.dropFirst())
            }
        }
    }

    /// Requires the peer's executable to be signed with this key, and to be unaltered.
    ///
    /// Give the public key as `bulkhead keygen` prints it. If you pass `identifier`, the peer must also have that
    /// signing identifier.
    public static func isSigned(by key: String, identifier: String? = nil) -> XPCPeerRequirement {
        XPCPeerRequirement(demand(key: key, identifier: identifier)) { isSigned($0, by: key, identifier: identifier) }
    }

    /// Requires the peer's executable and this process's executable to be signed with the same key, and to be
    /// unaltered.
    ///
    /// If you pass `identifier`, the peer must also have that signing identifier. If this program has no valid
    /// signature, no peer matches.
    public static func isFromSameTeam(andMatchesSigningIdentifier identifier: String? = nil) -> XPCPeerRequirement {
        let ownKey = Signer.own?.key
        return XPCPeerRequirement { connection in
            if let key = ownKey ?? connection?.signers?.helperKey { return demand(key: key, identifier: identifier) }
            let isKnown = connection?.signers != nil || !CurrentProcess.isHelper
            return "share a signing key with this program" + (isKnown ? ", which has no valid signature" : "")
        } test: { connection in
            guard let key = ownKey ?? connection.signers?.helperKey else {
                return connection.signers == nil && CurrentProcess.isHelper ? nil : false
            }
            return isSigned(connection, by: key, identifier: identifier)
        }
    }

    /// Requires the peer to meet both requirements.
    public static func && (first: XPCPeerRequirement, second: XPCPeerRequirement) -> XPCPeerRequirement {
        XPCPeerRequirement {
            "\(first.demand($0)) and \(second.demand($0))"
        } test: { connection in
            first.test(connection).flatMap { $0 ? second.test(connection) : false }
        }
    }

    /// Requires the peer to meet at least one of the two requirements.
    public static func || (first: XPCPeerRequirement, second: XPCPeerRequirement) -> XPCPeerRequirement {
        XPCPeerRequirement {
            "either \(first.demand($0)) or \(second.demand($0))"
        } test: { connection in
            let result = first.test(connection)
            return result == true ? true : second.test(connection).flatMap { $0 ? true : result }
        }
    }

    package func refusal(ofPeerOn connection: Connection) -> BulkheadError? {
        let result = connection.settings.signers == Handover.gatewaySigners ? nil : test(connection)
        guard result != true else { return nil }
        let doubt = result == nil ? ", and that can't be established" : ""
        return BulkheadError(code: .peerRefused, message: "The peer must \(demand(connection))\(doubt).")
    }

    /// What is below a unit is that unit's to name, so only the first step that isn't a slice counts.
    private static func isUnit(_ name: String, atStartOf path: ArraySlice<Substring>) -> Bool {
        guard let step = path.first(where: { !$0.hasSuffix(".slice") }) else { return false }
        // systemd puts an underscore before a name that could be taken for one of the kernel's files.
        let unit = step.dropFirst(step.hasPrefix("_") ? 1 : 0)
        guard let at = unit.firstIndex(of: "@"), let dot = unit.lastIndex(of: "."), at < dot else {
            return unit == name
        }
        return unit == name || unit[...at] + unit[dot...] == name
    }

    private static func demand(key: String, identifier: String?) -> String {
        "be signed with the key \(key)" + (identifier.map { " as '\($0)'" } ?? "")
    }

    /// The launcher's word counts only where the kernel won't say which file the peer runs.
    private static func isSigned(_ connection: Connection, by key: String, identifier: String?) -> Bool? {
        func matches(_ signer: Signer?) -> Bool {
            signer?.key == key && identifier ?? signer?.identifier == signer?.identifier
        }
        guard let executable = connection.peerProcess?.executable else {
            return connection.signers.map { matches($0.client) }
        }
        return executable.path.flatMap { try? matches(Signer(of: executable.file, at: $0, key: key)) }
    }
}

extension Connection {
    fileprivate var signers: Signers? { settings.signers.flatMap(Signers.init) }
}
