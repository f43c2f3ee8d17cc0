import Bulkhead

/// Answers from a sieve that is slow to make, and so is worth sharing.
public protocol Primes: Sendable {
    /// - Throws: ``OutOfRange``
    func count(below limit: Int) async throws -> Int
    func status() async throws -> Status
}

public struct Status: Codable, Sendable {
    public var sievedBelow: Int = 0
    /// Since the service started, for all of its hosts.
    public var answers: Int = 0

    public init() {}
}

public struct OutOfRange: Error, Codable, CustomStringConvertible {
    public static let largest: Int = 100_000_000

    public init() {}

    public var description: String { "the limit must be from 0 to \(Self.largest)" }
}

extension AppExtensionPoint {
    @Definition
    public static var primes: AppExtensionPoint {
        Name("primes")
        Interface(Primes.self)
        EnhancedSecurity()
        Lifecycle(.shared)
        MemoryLimit(mebibytes: 512)
    }
}
