public import FoundationEssentials

/// A key's signature over a server's challenge, a request and who asked for it. It shows possession of the key, and
/// nothing about the machine.
public struct Assertion: Codable, Hashable, Sendable {
    /// The executable that asked for an assertion. An extension's is named by its launcher, and not by itself.
    public struct Caller: Codable, Hashable, Sendable {
        /// An extension's bundle identifier, or the app's.
        public let identifier: String
        /// BLAKE2b-256 of the executable, in hexadecimal.
        public let digest: String
        /// The key that its launcher verified it against, if any.
        public let signingKey: String?

        package init(identifier: String, digest: String, signingKey: String?) {
            (self.identifier, self.digest, self.signingKey) = (identifier, digest, signingKey)
        }
    }

    /// The app whose vault made it.
    public let appIdentifier: String
    /// Who asked.
    public let caller: Caller
    /// What the server asked to have signed.
    public let challenge: Data
    /// SHA-256 of the request.
    public let requestHash: Data
    /// Higher than in any earlier assertion of this key's.
    public let counter: Int
    /// ECDSA in DER, over the bytes that docs/vault.md gives.
    public package(set) var signature: Data = Data()

    package init(app: String, caller: Caller, challenge: Data, requestHash: Data, counter: Int) {
        (appIdentifier, self.caller, self.challenge, self.requestHash, self.counter) = (
            app, caller, challenge, requestHash, counter
        )
    }

    package var signedParts: [[UInt8]] {
        [
            "bulkhead-assertion-1", appIdentifier, caller.identifier, caller.digest, caller.signingKey ?? "",
            "\(counter)",
        ].map {
            Array($0.utf8)
        }
            + [Array(challenge), Array(requestHash)]
    }
}
