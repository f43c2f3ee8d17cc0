internal import BulkheadCrypto
internal import BulkheadSystem
@_exported public import BulkheadVault
public import FoundationEssentials

/// The server's side of attestation: it hands out challenges, and checks the assertions that answer them.
public final class AssertionVerifier: Sendable {
    /// What a server stores for one client. It must be stored again after each assertion that passes, with no other of
    /// that client's being verified in between.
    public struct Enrolment: Codable, Hashable, Sendable {
        /// From `registerAttestationKey`.
        public let publicKey: Data
        /// Of the last assertion that passed.
        public fileprivate(set) var counter: Int

        /// By default, for a key that has made no assertion yet.
        public init(publicKey: Data, counter: Int = 0) { (self.publicKey, self.counter) = (publicKey, counter) }
    }

    /// Why an assertion was rejected.
    @nonexhaustive public enum Rejection: LocalizedError, Hashable {
        /// It was not made by the enrolled key, or has been altered.
        case badSignature
        /// It is another app's.
        case otherApp
        /// It is for another request.
        case otherRequest
        /// Its challenge has been used, has expired or was never issued.
        case unknownChallenge
        /// Its counter is no higher than that of the last one, as when the store has been copied or rolled back.
        case oldCounter

        /// The reason, for a person.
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

    /// Accepts only the app with this identifier. Its challenges are in memory, and last for `challengeLifetime`.
    public init(appIdentifier: String, challengeLifetime: Duration = .seconds(300)) {
        (app, lifetime) = (appIdentifier, challengeLifetime)
    }

    /// Random bytes that are good for one assertion.
    public func makeChallenge() -> Data {
        let challenge = Data(randomBytes(32))
        challenges.withLock { challenges in
            if challenges.new.count >= Self.generationSize { challenges = ([:], challenges.new) }
            challenges.new[challenge] = .now + lifetime
        }
        return challenge
    }

    /// Checks an assertion, uses up its challenge and raises the enrolment's counter. Whether its `caller` may make this
    /// request is then for the server to decide.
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
