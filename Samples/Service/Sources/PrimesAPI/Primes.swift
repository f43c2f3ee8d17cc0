import Bulkhead

/// Answers from a sieve that is slow to make, and so is worth sharing.
public protocol Primes: Sendable {
    /// - Throws: ``OutOfRange``
    func count(below limit: Int) async throws -> Int
    func status() async throws -> Status
    /// Returns at once, and has the number factored. The answer goes to all who are reading `results`.
    /// - Throws: ``OutOfRange``
    func submit(_ number: Int) async throws
    /// Each job that ends from now on.
    func results() async throws -> AsyncThrowingStream<Factorization, any Error>
}

/// What the service asks of its worker.
public protocol Factoring: Sendable {
    func factors(of number: Int) async throws -> [Int]
}

public struct Factorization: Codable, Sendable {
    public let number: Int
    /// Nil if the worker failed, or ran out of time.
    public let factors: [Int]?

    public init(number: Int, factors: [Int]?) {
        self.number = number
        self.factors = factors
    }
}

public struct Status: Codable, Sendable {
    public var sievedBelow: Int = 0
    /// Since the service started, for all of its hosts.
    public var answers: Int = 0

    public init() {}
}

public struct OutOfRange: Error, Codable, CustomStringConvertible {
    public static let largest: Int = 100_000_000

    public let number: Int

    public init(number: Int) { self.number = number }

    public var description: String {
        "\(number) is out of range: a limit is from 0 to \(Self.largest), and a job at least 2"
    }
}

extension AppExtensionPoint {
    @Definition
    public static var primes: AppExtensionPoint {
        Name("primes")
        Interface(Primes.self)
        EnhancedSecurity()
        Lifecycle(.shared)
        MemoryLimit(mebibytes: 512)
        StateFolder(reason: "to keep unfinished jobs through a restart")
        UsePoint("org.example.primes.factoring", reason: "to do its jobs")
    }

    @Definition
    public static var factoring: AppExtensionPoint {
        Name("factoring")
        Interface(Factoring.self)
        EnhancedSecurity()
        Lifecycle(.perCall(processes: 2))
    }
}
