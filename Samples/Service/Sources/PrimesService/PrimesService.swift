import Bulkhead
import FoundationEssentials
import PrimesAPI

/// One of these serves every host. It exits when it is idle, so it keeps only a cache, and saves its unfinished jobs.
@main
actor PrimesService: PrimesExtension {
    private static let savedJobs: URL = URL(filePath: Granted.stateFolder!).appending(path: "jobs.json")

    private var primes: [Int] = []
    private var current: Status = Status()
    private var jobs: [Int] = []
    private var subscribers: [UUID: AsyncThrowingStream<Factorization, any Error>.Continuation] = [:]

    init() async throws {
        guard let saved = try? Data(contentsOf: Self.savedJobs) else { return }
        try FileManager.default.removeItem(at: Self.savedJobs)
        for number in try JSONDecoder().decode([Int].self, from: saved) { try submit(number) }
    }

    func helperWillStop() { try? JSONEncoder().encode(jobs).write(to: Self.savedJobs, options: .atomic) }

    func status() -> Status { current }

    func count(below limit: Int) throws -> Int {
        guard (0...OutOfRange.largest).contains(limit) else { throw OutOfRange(number: limit) }
        if limit > current.sievedBelow { sieve(below: limit) }
        current.answers += 1
        return primes.firstIndex { $0 >= limit } ?? primes.count
    }

    func submit(_ number: Int) throws {
        guard number >= 2 else { throw OutOfRange(number: number) }
        jobs.append(number)
        // Without this, the service would be idle once this call has returned.
        let activity = HelperActivity(reason: "factoring \(number)")
        Task {
            defer { activity.end() }
            let result = Factorization(number: number, factors: try? await FactoringClient().factors(of: number))
            if let index = jobs.firstIndex(of: number) { jobs.remove(at: index) }
            for subscriber in subscribers.values { subscriber.yield(result) }
        }
    }

    func results() -> AsyncThrowingStream<Factorization, any Error> {
        let (results, subscriber) = AsyncThrowingStream<Factorization, any Error>.makeStream(
            bufferingPolicy: .bufferingNewest(100))
        let id = UUID()
        subscribers[id] = subscriber
        subscriber.onTermination = { _ in Task { await self.unsubscribe(id) } }
        return results
    }

    private func unsubscribe(_ id: UUID) { subscribers[id] = nil }

    private func sieve(below limit: Int) {
        var isComposite = [Bool](repeating: false, count: limit)
        primes = []
        for number in stride(from: 2, to: limit, by: 1) where !isComposite[number] {
            primes.append(number)
            for multiple in stride(from: number * number, to: limit, by: number) { isComposite[multiple] = true }
        }
        current.sievedBelow = limit
    }
}
