package import BulkheadManifest
internal import FoundationEssentials

/// What a host tells a helper that it starts on behalf of another helper.
package struct ClientDescription: Codable, Sendable {
    /// The bundle identifier of the helper that asked.
    package let client: String
    /// What the host has granted to that helper.
    package let permissions: [Permission]
    /// For a stock helper that each app has one of: the bundle identifier of that helper's point, the key that it was verified against, and the digest of
    /// its executable.
    package var app: String?
    package var signingKey: String?
    package var digest: String?
    /// The authorities that the host trusts, in PEM, if they aren't the system's.
    package var authorities: String?

    package init(client: String, permissions: [Permission]) { (self.client, self.permissions) = (client, permissions) }
}

/// What this process was handed beside its connection, if it is a helper. Its start reads these in turn, before it has threads.
package enum Inheritance {
    package static let isHelper: Bool = CurrentProcess.environmentValue(Handover.limitsVariable) != nil

    package static let broker: BrokerSocket? = take(Handover.broker) { BrokerSocket(socket: try Socket(inherited: $0)) }

    /// Whether a broker started it for another helper, even if its client's description can't be read.
    package static let isBrokered: Bool = CurrentProcess.environmentValue(Handover.clientDescription.variable) != nil

    package static let clientDescription: ClientDescription? = take(Handover.clientDescription) {
        try JSONDecoder().decode(ClientDescription.self, from: Data(Descriptor(owning: $0).contents()))
    }

    package static func takeAll() { _ = (broker, isBrokered, clientDescription) }

    private static func take<Value>(_ item: (descriptor: Int32, variable: String), _ read: (Int32) throws -> Value)
        -> Value?
    {
        guard CurrentProcess.environmentValue(item.variable) != nil else { return nil }
        CurrentProcess.removeEnvironmentValue(item.variable)
        return try? read(item.descriptor)
    }
}

package final class BrokerSocket: Sendable {
    package let socket: Socket

    fileprivate init(socket: consuming Socket) { self.socket = socket }
}
