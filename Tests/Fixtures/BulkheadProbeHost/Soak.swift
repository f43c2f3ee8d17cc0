import Bulkhead
import BulkheadProbeAPI
import Foundation
import Synchronization

/// SplitMix64, so that a run's choices can be repeated.
private struct Dice: RandomNumberGenerator {
    var state: UInt64

    mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        let first = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
        let second = (first ^ first >> 27) &* 0x94D0_49BB_1331_11EB
        return second ^ second >> 31
    }

    mutating func roll(_ sides: Int) -> Int { Int.random(in: 0..<sides, using: &self) }
}

/// An object of the host's. None may be left when no helper is.
private final class CountedLabel: Named {
    static let living = Atomic(0)

    let token: Int
    let lastReport = Atomic(0)

    init(_ token: Int) {
        self.token = token
        Self.living.add(1, ordering: .relaxed)
    }

    deinit { Self.living.subtract(1, ordering: .relaxed) }

    func name() -> String { "\(token)" }
}

/// What one call does. It returns whether its answer was right.
private enum Errand: CaseIterable {
    case plain, callback, wholeStream, streamLeftEarly, streamNeverRead, streamOfCallbacks, argumentLeftEarly
    case blocked, blockedOnCallback
    case object, objectsLeftEarly, hostsObject, closure, reports

    func run(_ client: WorkClient, token: Int, delay: Int) async throws -> Bool {
        switch self {
        case .plain:
            return try await client.successor(of: token, afterMilliseconds: delay) == token + 1
        case .callback:
            return try await client.askName(from: .handler) == "\(token)"
        case .wholeStream:
            return try await client.numbers(upTo: 10, thenThrow: nil).reduce(0, +) == 55
        case .streamLeftEarly:
            for try await number in try await client.numbers(upTo: 2000, thenThrow: nil) { return number == 1 }
        case .streamNeverRead:
            _ = try await client.silence()
            return true
        case .streamOfCallbacks:
            for try await name in try await client.names(count: 3) { return name == "\(token)" }
        case .argumentLeftEarly:
            return try await client.sum(stream(of: 1...50), atMost: 3) == 6
        case .blocked:
            return try await client.block(milliseconds: 1 + token % 10) > 0
        case .blockedOnCallback:
            return try await client.descendBlocking(3) == 3
        case .object:
            let ledger = try await client.ledger(named: "\(token)")
            return try await (ledger.child(named: "child").add(token), ledger.name()) == (token, "\(token)")
        case .objectsLeftEarly:
            let children = try await client.ledger(named: "").children(count: 2000)
            for try await child in children { return try await child.name() == "0" }
        case .hostsObject:
            return try await client.names(of: ["a": CountedLabel(token)]) == ["a": "\(token)"]
        case .closure:
            return try await client.map([1, 2]) { [label = CountedLabel(token)] in $0 + label.token } == [
                token + 1, token + 2,
            ]
        case .reports:
            let label = CountedLabel(token)
            try await client.count(to: 100, then: .returning) { number, _ in
                _ = label.lastReport.compareExchange(expected: number - 1, desired: number, ordering: .relaxed)
            }
            return label.lastReport.load(ordering: .relaxed) == 100
        }
        return false
    }
}

private final class Soak: Sendable {
    static let tasks = 64
    static let expected: Set<String> = [
        "answered", "cancelled", "timedOut", "overloaded", "helperExited", "helperStopped", "helperRetired",
    ]
    /// A point of each lifecycle, executed and forked, with its share of each thousand calls. Those that launch most often get fewest.
    static let shares: KeyValuePairs<AppExtensionPoint, Int> = [
        .work: 760, .common: 200, .pooled: 12, .eachCall: 4, .eachClient: 4, .forkedPool: 10, .forkedCall: 6,
        .forkedClient: 4,
    ]
    static let points = shares.map(\.key)
    static let draw = shares.flatMap { Array(repeating: $0, count: $1) }

    let seed: UInt64
    let next = Atomic(0)
    /// How many times each call has ended.
    let endings: Mutex<[UInt8]>
    let outcomes = Mutex<[String: Int]>([:])
    let mishaps = Mutex<[String: Int]>([:])
    /// The pairs of a lifecycle and an errand that have had an answer.
    let covered = Mutex<Set<String>>([])

    init(calls: Int, seed: UInt64) {
        self.seed = seed
        // Not zeros, whose pages would be taken only as they are used, and so look like growth.
        endings = Mutex(Array(repeating: 1, count: calls))
    }

    func run(_ tokens: Range<Int>) async {
        next.store(tokens.lowerBound, ordering: .relaxed)
        await withDiscardingTaskGroup { group in
            for _ in 0..<Self.tasks {
                group.addTask {
                    while case let token = self.next.add(1, ordering: .relaxed).oldValue, token < tokens.upperBound {
                        var dice = Dice(state: self.seed &* 0x1_0000_0001 &+ UInt64(token))
                        if dice.roll(1000) == 0 { self.makeTrouble(&dice) }
                        let outcome = await self.call(token, &dice)
                        self.endings.withLock { $0[token] += 1 }
                        self.outcomes.withLock { $0[outcome, default: 0] += 1 }
                    }
                }
            }
        }
    }

    private func call(_ token: Int, _ dice: inout Dice) async -> String {
        let point = Self.draw[dice.roll(Self.draw.count)]
        let isCommon = point == .work || point == .common
        let errand = isCommon && dice.roll(10) > 0 ? .plain : Errand.allCases[dice.roll(Errand.allCases.count)]
        let patience: Duration = isCommon ? .milliseconds(300) : .seconds(2)
        let timeout = dice.roll(100) == 0 ? .microseconds(dice.roll(5000)) : patience
        let client = WorkClient(at: point, host: errand == .plain ? nil : Desk("\(token)")).with(timeout: timeout)
        let delay = dice.roll(100) == 0 ? dice.roll(10) : 0
        do {
            let isRight: Bool
            if errand == .plain, isCommon, dice.roll(100) > 0 {
                isRight = try await errand.run(client, token: token, delay: delay)
            } else {
                // A stream has no deadline, so a reader whose helper is frozen has to give up by itself.
                let pause = errand == .plain || dice.roll(5) == 0 ? .microseconds(dice.roll(8000)) : patience
                let call = Task { try await errand.run(client, token: token, delay: delay) }
                let canceller = Task {
                    try await Task.sleep(for: pause)
                    call.cancel()
                }
                defer { canceller.cancel() }
                isRight = try await call.value
                covered.withLock { _ = $0.insert("\(point.id) \(errand)") }
            }
            return isRight ? "answered" : "wrong in \(errand)"
        } catch is CancellationError {
            return "cancelled"
        } catch {
            let code = (error as? BulkheadError)?.code.description ?? ""
            return Self.expected.contains(code) ? code : "\(code): \(error)"
        }
    }

    private func makeTrouble(_ dice: inout Dice) {
        let running = Self.points[dice.roll(2) == 0 ? dice.roll(Self.points.count) : 0].helpers.running
        guard let helper = running.randomElement(using: &dice) else { return }
        let kinds = [
            "killed", "killed", "killed", "killed", "stopped", "stopped", "paused", "paused", "paused", "frozen",
        ]
        // A unit's process is not the host's to signal.
        let (kind, process) = helper.processID.map { (kinds[dice.roll(10)], $0) } ?? ("stopped", 0)
        mishaps.withLock { $0[kind, default: 0] += 1 }
        if kind == "stopped" {
            Task { await helper.stop() }
        } else {
            kill(process, kind == "killed" ? SIGKILL : SIGSTOP)
        }
        guard kind == "paused" else { return }
        Task { [pause = dice.roll(50)] in
            try await Task.sleep(for: .milliseconds(pause))
            kill(process, SIGCONT)
        }
    }

    /// With no helper running.
    func measure() async throws -> (kibibytes: Int, threads: Int, descriptors: Int) {
        while Self.points.contains(where: { !$0.helpers.running.isEmpty }) {
            for point in Self.points { await point.helpers.stop() }
        }
        return (ownStatus("RssAnon"), ownStatus("Threads"), try await Host.settledDescriptors().count)
    }
}

extension Host {
    /// Makes calls in ten rounds while helpers are killed and stopped, and exits with 1 unless all is as it should be.
    static func soak(calls: Int, seed: UInt64) async throws {
        let (soak, start) = (Soak(calls: calls, seed: seed), ContinuousClock.now)
        var samples: [(kibibytes: Int, threads: Int, descriptors: Int)] = []
        for round in 1...10 {
            await soak.run(calls * (round - 1) / 10..<calls * round / 10)
            let sample = try await soak.measure()
            samples.append(sample)
            say(
                "\(calls * round / 10) calls: \(sample.kibibytes) KiB, \(sample.threads) threads, \(sample.descriptors) stray descriptors"
            )
        }
        let (outcomes, mishaps) = (soak.outcomes.withLock { $0 }, soak.mishaps.withLock { $0 })
        for (title, counts) in [("Calls", outcomes), ("Helpers", mishaps)] {
            say("\(title): " + counts.sorted { $0.value > $1.value }.map { "\($1) \($0)" }.joined(separator: ", "))
        }
        let (warm, last) = (samples[2], samples[9])
        // Each thread has a stack and an arena of the allocator's.
        let allowance = 4096 + 512 * max(last.threads - warm.threads, 0)
        let faults = [
            "a call did not end exactly once": soak.endings.withLock { $0.contains { $0 != 2 } },
            "a call ended as none should": !Soak.expected.isSuperset(of: outcomes.keys),
            "a lifecycle never answered some kind of call": soak.covered.withLock { covered in
                calls >= 30_000
                    && Soak.points.contains { point in
                        Errand.allCases.dropFirst().contains { !covered.contains("\(point.id) \($0)") }
                    }
            },
            "no helper was killed or stopped": mishaps.isEmpty,
            "memory grew": last.kibibytes > warm.kibibytes + allowance,
            // The scheduler adds a thread whenever one is held up, so a busy spell can add one for each caller.
            "threads grew": last.threads > warm.threads + Soak.tasks,
            "objects were left": CountedLabel.living.load(ordering: .relaxed) != 0,
            "descriptors were left": samples.contains { $0.descriptors > 0 },
        ].filter(\.value).keys.sorted()
        say(
            faults.isEmpty
                ? "Passed in \((.now - start).components.seconds) s." : "FAILED: " + faults.joined(separator: "; "))
        if !faults.isEmpty { exit(1) }
    }
}
