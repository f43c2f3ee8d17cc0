import Bulkhead
import BulkheadProbeAPI
import Foundation

public actor Book: Ledger {
    private let title: String
    private let worker: any WorkImplementation
    private var total = 0
    private var task: Task<Void, any Error>?
    private var kept: (any Ledger)?

    public init(_ title: String, of worker: any WorkImplementation) {
        (self.title, self.worker) = (title, worker)
        worker.counts.add("ledgers")
    }

    deinit {
        task?.cancel()
        worker.counts.add("ledgers", -1)
    }

    public func name() -> String { title }
    public func processID() -> Int32 { getpid() }
    public func child(named name: String) -> any Ledger { Book(name, of: worker) }
    public func crash() { fatalError("a torn page") }
    public func metadata() -> [String: String] { CallContext.current?.metadata ?? [:] }
    public func askHostsName() async throws -> String { try await OfficeClient.current.name() }
    public func exchange(_ other: (any Ledger)?) -> (any Ledger)? { Swift.exchange(&kept, with: other) }
    public func recognises(_ other: any Named) -> Bool { other is Book }
    public func asNamed() -> any Named { self }
    public func startTask() { task = Task { try await Task.sleep(for: .seconds(600)) } }
    public func slowChild() -> any Named { SlowToFree(counts: worker.counts) }

    public func add(_ amount: Int) throws -> Int {
        guard amount >= 0 else { throw ProbeError.refused(reason: "negative") }
        total += amount
        return total
    }

    public func children(count: Int) -> Flow<any Ledger> {
        Flow(sending: { [worker] send in for number in 0..<count { try await send(Book("\(number)", of: worker)) } })
    }

    public func names(of others: Flow<any Named>) async throws -> [String] {
        try await others.reduce(into: []) { $0.append(try await $1.name()) }
    }

    public func contents(of file: SharedFile) throws -> String {
        String(decoding: try file.withDescriptor { try FileHandle(fileDescriptor: $0).readToEnd()! }, as: UTF8.self)
    }

    public func hold(heedingCancellation: Bool) async throws {
        try await worker.hold(heedingCancellation: heedingCancellation)
    }

    public func occupy(milliseconds: Int) async throws -> Int {
        try await worker.occupy(milliseconds: milliseconds).most
    }
}

private final class SlowToFree: Named {
    let counts: Counts

    init(counts: Counts) { self.counts = counts }

    deinit {
        if counts.add("inside") > 1 { counts.add("overlaps") }
        usleep(30_000)
        if counts.add("inside", -1) > 0 { counts.add("overlaps") }
        counts.add("freed")
    }

    func name() -> String { "slow" }
}

extension WorkImplementation {
    public func slowSink() -> @Sendable () -> Void { { usleep(10_000) } }
    public func ledger(named name: String) -> any Ledger { Book(name, of: self) }
    public func total(of ledger: any Ledger) async throws -> Int { try await ledger.add(0) }

    public func ledgers(count: Int, afterMilliseconds delay: Int) async -> [any Ledger] {
        counts.add("held")
        await Task { try? await Task.sleep(for: .milliseconds(delay)) }.value
        defer { counts.add("returned") }
        return (0..<count).map { Book("\($0)", of: self) }
    }

    public func names(of others: [String: (any Named)?]) async throws -> [String: String] {
        var names: [String: String] = [:]
        for (key, other) in others { names[key] = try await other?.name() }
        return names
    }

    public func count(to last: Int, then sequel: Sequel, progress: @escaping @Sendable (Int, Data) -> Void) throws {
        for number in 1...last {
            try Task.checkCancellation()
            progress(number, Data())
            counts.add("reported")
        }
        switch sequel {
        case .returning: break
        case .throwing: throw ProbeError.refused(reason: "at the end")
        case .crashing: abort()
        case .overflowing: progress(0, Data(count: 100 << 20))
        }
    }

    public func countLater(to last: Int, progress: @escaping @Sendable (Int) -> Void) {
        Thread.detachNewThread { [counts] in
            (1..<last).forEach(progress)
            while counts["returned"] == 0 { usleep(1000) }
            progress(last)
        }
    }

    public func map(_ numbers: [Int], by transform: @escaping @Sendable (Int) async throws -> Int) async throws -> [Int]
    {
        var results: [Int] = []
        for number in numbers { results.append(try await transform(number)) }
        return results
    }

    public func visit(_ names: [String], by visitor: (@Sendable (any Ledger) async throws -> Void)?) async throws {
        for name in names { try await visitor?(Book(name, of: self)) }
    }

    public func closures(adding amount: Int) -> (
        add: @Sendable (Int) async throws -> Int, sink: @Sendable (Int) -> Void
    ) {
        ({ $0 + amount }, { [counts] in counts.add("sunk", $0) })
    }
}
