internal import BulkheadCrypto
internal import BulkheadSystem
@_exported public import BulkheadVault
public import FoundationEssentials

/// The server's side of attestation, which issues challenges and verifies the assertions that answer them.
///
/// Send a client a challenge from ``makeChallenge()``, and pass the client's assertion to ``verify(_:of:by:)``. A
/// verifier keeps its challenges in memory, so the verifier that issued a challenge must also verify the answer.
public final class AssertionVerifier: Sendable {
    /// The record that a server stores for one client.
    ///
    /// Store the enrolment again after each assertion that passes. Don't verify another assertion from the same client
    /// until you have stored it.
    public struct Enrolment: Codable, Hashable, Sendable {
        /// The client's public key, as `registerAttestationKey` returned it.
        public let publicKey: Data
        /// The counter of the last assertion that passed.
        public fileprivate(set) var counter: Int

        /// Creates an enrolment, by default for a key that has made no assertion yet.
        public init(publicKey: Data, counter: Int = 0) { (self.publicKey, self.counter) = (publicKey, counter) }
    }

    /// Why an assertion was rejected.
    @nonexhaustive public enum Rejection: LocalizedError, Hashable {
        /// The assertion was not made by the enrolled key, or has been altered.
        case badSignature
        /// The assertion was made by another app's vault.
        case otherApp
        /// The assertion was made for another request.
        case otherRequest
        /// The assertion's challenge has been used, has expired or was never issued.
        case unknownChallenge
        /// The assertion's counter is no higher than the counter of the last assertion that passed.
        ///
        /// This happens, for example, when the client's store has been copied or rolled back.
        case oldCounter

        /// A description of the rejection, for a person to read.
        public var errorDescription: String? {
            switch self {
            case .badSignature: "The assertion was not made by the enrolled key, or has been altered."
            case .otherApp: "The assertion is another app's."
            case .otherRequest: "The assertion is for another request."
            case .unknownChallenge: "The assertion's challenge has been used, has expired or was never issued."
            case .oldCounter: "The assertion's counter is no higher than that of the last one."
            }
        }
    }

    /// Beyond twice this many unanswered challenges, the oldest are forgotten.
    private static let generationSize: Int = 100_000

    private let app: String
    private let lifetime: Duration
    private let challenges: Lock<(new: [Data: ContinuousClock.Instant], old: [Data: ContinuousClock.Instant])> = Lock(
        ([:], [:]))

    /// Creates a verifier that accepts assertions only from the app with this identifier.
    ///
    /// The verifier keeps its challenges in memory, and each challenge expires after `challengeLifetime`.
    public init(appIdentifier: String, challengeLifetime: Duration = .seconds(300)) {
        (app, lifetime) = (appIdentifier, challengeLifetime)
    }

    /// Returns a new challenge of random bytes, which is valid for one assertion.
    public func makeChallenge() -> Data {
        let challenge = Data(randomBytes(32))
        challenges.withLock { challenges in
            if challenges.new.count >= Self.generationSize { challenges = ([:], challenges.new) }
            challenges.new[challenge] = .now + lifetime
        }
        return challenge
    }

    /// Checks an assertion, uses up its challenge and raises the enrolment's counter.
    ///
    /// Store the enrolment after this method returns. The method doesn't check the assertion's `caller`, so your server
    /// must decide whether that caller may make this request.
    ///
    /// - Throws: ``Rejection`` if the assertion doesn't pass. The enrolment is then unchanged.
    public func verify(_ assertion: Assertion, of request: Data, by enrolment: inout Enrolment) throws {
        guard
            P256.isValid(
                Array(assertion.signature), of: framed(assertion.signedParts), publicKey: Array(enrolment.publicKey))
        else {
            throw Rejection.badSignature
        }
        guard assertion.appIdentifier == app else { throw Rejection.otherApp }
        guard try Array(assertion.requestHash) == sha256(Array(request)) else { throw Rejection.otherRequest }
        let expiry = challenges.withLock {
            $0.new.removeValue(forKey: assertion.challenge) ?? $0.old.removeValue(forKey: assertion.challenge)
        }
        guard let expiry, .now < expiry else { throw Rejection.unknownChallenge }
        guard assertion.counter > enrolment.counter else { throw Rejection.oldCounter }
        enrolment.counter = assertion.counter
    }
}
