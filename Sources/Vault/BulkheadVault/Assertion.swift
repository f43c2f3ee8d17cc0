public import FoundationEssentials

/// An attestation key's signature over a server's challenge, a request and the identity of the caller.
///
/// An app or an extension makes an assertion with `Vault.assert(challenge:request:with:)`, and the server checks it
/// with an `AssertionVerifier`. An assertion proves possession of the key. It proves nothing about the machine.
public struct Assertion: Codable, Hashable, Sendable {
    /// The executable that asked for an assertion.
    ///
    /// An extension doesn't describe itself: its launcher supplies these values.
    public struct Caller: Codable, Hashable, Sendable {
        /// The bundle identifier of the extension, or of the app if the app asked.
        public let identifier: String
        /// The BLAKE2b-256 digest of the executable, in hexadecimal.
        public let digest: String
        /// The key that the launcher verified the executable's signature against, or nil if there is none.
        public let signingKey: String?

        package init(identifier: String, digest: String, signingKey: String?) {
            (self.identifier, self.digest, self.signingKey) = (identifier, digest, signingKey)
        }
    }

    /// The identifier of the app whose vault made the assertion.
    public let appIdentifier: String
    /// The executable that asked for the assertion.
    public let caller: Caller
    /// The challenge that the server asked to have signed.
    public let challenge: Data
    /// The SHA-256 hash of the request.
    public let requestHash: Data
    /// A number that is higher than in any earlier assertion from the same key.
    public let counter: Int
    /// The ECDSA signature, in DER.
    ///
    /// docs/vault.md lists the bytes that are signed.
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
