import Bulkhead
import Foundation

public protocol Named: RemoteObject {
    func name() async throws -> String
}

/// What the tests of objects ask of one. Each is counted in its owner's "ledgers" while it lives.
public protocol Ledger: Named {
    /// Returns the total so far. It refuses a negative amount.
    func add(_ amount: Int) async throws -> Int
    func processID() async throws -> Int32
    func child(named name: String) async throws -> any Ledger
    func children(count: Int) async throws -> AsyncThrowingStream<any Ledger, any Error>
    func names(of others: AsyncThrowingStream<any Named, any Error>) async throws -> [String]
    func contents(of file: SharedFile) async throws -> String
    /// Like `Work.hold` and `Work.occupy`.
    func hold(heedingCancellation: Bool) async throws
    func occupy(milliseconds: Int) async throws -> Int
    func crash() async throws
    func metadata() async throws -> [String: String]
    func askHostsName() async throws -> String
    /// Keeps this one in place of the last, which it returns.
    func exchange(_ other: (any Ledger)?) async throws -> (any Ledger)?
    /// Whether the other is an object of its own process, and no proxy.
    func recognises(_ other: any Named) async throws -> Bool
    func asNamed() async throws -> any Named
    /// Starts a task that lasts as long as the ledger does.
    func startTask() async throws
    /// The child's `deinit` is like `occupy`, and counts "overlaps" if it is not alone.
    func slowChild() async throws -> any Named
}

/// What a handler does after its last report.
public enum Sequel: Codable, Sendable {
    case returning
    case throwing
    case crashing
    /// Makes a report that is over any message limit here, and returns.
    case overflowing
}

public struct Label: Named {
    let text: String

    public init(_ text: String) { self.text = text }

    public func name() -> String { text }
}

/// The methods of `Work` that pass objects and closures.
public protocol ObjectWork: Sendable {
    func ledger(named name: String) async throws -> any Ledger
    /// Makes them after the delay, even if it has been cancelled.
    func ledgers(count: Int, afterMilliseconds delay: Int) async throws -> [any Ledger]
    func names(of others: [String: (any Named)?]) async throws -> [String: String]
    func total(of ledger: any Ledger) async throws -> Int
    /// Counts each report in "reported" once it has been made.
    func count(to last: Int, then sequel: Sequel, progress: @escaping @Sendable (Int, Data) -> Void) async throws
    /// Reports from a thread of its own. The last report waits until the caller has incremented "returned".
    func countLater(to last: Int, progress: @escaping @Sendable (Int) -> Void) async throws
    func map(_ numbers: [Int], by transform: @escaping @Sendable (Int) async throws -> Int) async throws -> [Int]
    func visit(_ names: [String], by visitor: (@Sendable (any Ledger) async throws -> Void)?) async throws
    /// The second adds to the count "sunk".
    func closures(adding amount: Int) async throws
        -> (add: @Sendable (Int) async throws -> Int, sink: @Sendable (Int) -> Void)
    /// It takes 10 ms for each call.
    func slowSink() async throws -> @Sendable () -> Void
}
