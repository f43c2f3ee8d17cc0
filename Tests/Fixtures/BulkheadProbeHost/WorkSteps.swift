import Bulkhead
import BulkheadProbeAPI
import Foundation

/// Steps that are the same under either launcher, or that need a process to themselves.
extension Host {
    static let ownClient = WorkClient(at: .grantedClient)

    static func runWork(_ step: Substring, _ argument: String) async throws {
        let work = WorkClient(host: Desk())
        switch step {
        case "streams":
            let pairs = try await work.zipped(stream(of: 1...3000), nil).pairs
            say("\(try await pairs.reduce(0) { $0 + $1.0 })")
        case "callback":
            say(try await work.askName(from: .handler))
        case "objects":
            let ledger = try await WorkClient(at: .eachCall).ledger(named: "a")
            say("\(try await ledger.add(1) + work.total(of: ledger) + work.map([1]) { $0 + 1 }[0])")
        case "hold-object":
            let client = WorkClient(at: .common)
            let ledger = try await client.ledger(named: "a")
            say("holding")
            do { while true { _ = try await ledger.add(1) } } catch let error as BulkheadError {
                say("\(error.code), may have run: \(error.mayHaveRun)")
            }
            _ = try await client.ledger(named: "b")
            say("the old one is dead: \(await (try? ledger.name()) == nil)")
        case "buffer":
            say("\(try await work.inverted(SharedBuffer(copying: [0x0F] as [UInt8]))[0])")
        case "pipe":
            let (reading, writing) = try SharedFile.pipe()
            let results = try await [
                work.use(writing, by: .write), work.use(reading, by: .read), work.use(reading, by: .reopenForWriting),
            ]
            say(results.map { "\($0)" }.joined(separator: " "))
        case "stall":
            try await stall(work)
        case "each-call":
            let client = WorkClient(at: .eachCall)
            try await client.increment("a")
            say("\(try await client.count(of: "a"))")
        case "pool":
            let calls = (0..<8).map { _ in Task { try await WorkClient(at: .pooled).occupy(milliseconds: 20) } }
            var results: [(process: Int32, most: Int)] = []
            for call in calls { results.append(try await call.value) }
            say("\(Set(results.map(\.process)).count) helpers, \(results.map(\.most).max()!) at a time")
        case "exhaust":
            say("\(try await WorkClient(at: .limited).exhaust(Resource(rawValue: argument)!))")
        case "exhaust-freely":
            say("\(try await work.exhaust(Resource(rawValue: argument)!))")
        case "tighten":
            try AppExtensionPoint.work.helpers.tightenLimits(memoryMebibytes: 128, openFiles: 32, threads: 16)
        case "stop":
            var events = AppExtensionPoint.work.helpers.events().makeAsyncIterator()
            _ = try await work.processID()
            await AppExtensionPoint.work.helpers.stop()
            guard case .started = await events.next(), case .exited(_, let reason, let exit) = await events.next()
            else {
                return say("other events")
            }
            say("\(reason.code) \(exit.status ?? -1)")
        case "stop-spares":
            let (helpers, client) = (AppExtensionPoint.eachCall.helpers, WorkClient(at: .eachCall))
            var left = 0
            for _ in 0..<10 {
                // The second call finds a spare ready, and so it is over before the next spare has been started.
                _ = try await client.processID()
                try await Task.sleep(for: .milliseconds(60))
                _ = try await client.processID()
                await helpers.stop()
                try await Task.sleep(for: .milliseconds(30))
                left += helpers.running.count
            }
            let used = try await client.processID()
            while helpers.running.allSatisfy({ $0.processID == used }) { try await Task.sleep(for: .milliseconds(5)) }
            say("\(left) left, and then a spare")
        case "receive-with-full-table":
            try await receiveWithFullTable(work)
        case "stall-with-files":
            try await sendFilesBesideAStalledPeer(work)
        case "stall-many":
            try await stallMany(work)
        case "sign-off", "sign-off-hanging":
            let points: [String: AppExtensionPoint] = ["own": .eachClient, "pooled": .pooled, "roomy": .roomy]
            let client = points[argument].map { WorkClient(at: $0) } ?? work
            try await client.signOff(in: SharedFile(duplicating: STDOUT_FILENO), thenHang: step != "sign-off")
        case "call-for-ever":
            Task {
                do { try await work.hold(heedingCancellation: false) } catch { say("\(error)") }
            }
            while try await work.count(of: "held") == 0 { try await Task.sleep(for: .milliseconds(5)) }
        case "await-no-helper":
            while !AppExtensionPoint.work.helpers.running.isEmpty { try await Task.sleep(for: .milliseconds(5)) }
        case "count-own":
            try await ownClient.increment("a")
            say("\(try await ownClient.count(of: "a"))")
        case "await-loss":
            for _ in 0..<6000 {
                if try await ownClient.count(of: "a") == 0 { break }
                try await Task.sleep(for: .milliseconds(5))
            }
            say("no error")
        case "tighten-own":
            try AppExtensionPoint.grantedClient.helpers.tightenLimits(openFiles: 100)
        default: try await runHabit(step, argument, probe: ProbeClient())
        }
    }

    /// Offers a gibibyte each way to a reader that stalls, then reads it all, and prints both sides' peaks in MiB.
    static func stall(_ work: WorkClient) async throws {
        var down = try await work.chunks(count: 1024, bytes: 1 << 20).makeAsyncIterator()
        var bytes = try await down.next()!.count
        let up = Flow<Data>(sending: { send in for _ in 0..<1024 { try await send(Data(repeating: 1, count: 1 << 20)) }
        })
        async let sent: Void = work.stall(on: up)
        while try await work.count(of: "held") == 0 { try await Task.sleep(for: .milliseconds(5)) }
        try await Task.sleep(for: .seconds(1))
        try await work.increment("go")
        while let chunk = try await down.next() { bytes += chunk.count }
        try await sent
        say("\(bytes >> 20) \(try await work.count(of: "read") + 1)")
        say("\(ownPeakKibibytes() >> 10) \(try await work.peakKibibytes() >> 10)")
    }

    /// Reads one chunk of each of many streams, and then all of another. Prints that one's sum, and the peak in MiB.
    static func stallMany(_ work: WorkClient) async throws {
        var stalled: [Flow<Data>.Iterator] = []
        for index in 0..<200 {
            stalled.append(try await work.chunks(count: .max, bytes: 1 << 20).makeAsyncIterator())
            _ = try await stalled[index].next()
        }
        say("\(try await work.numbers(upTo: 3000, thenThrow: nil).reduce(0, +))")
        for index in stalled.indices { _ = try await stalled[index].next() }
        say("\(ownPeakKibibytes() >> 10)")
    }

    static func receiveWithFullTable(_ work: WorkClient) async throws {
        let helper = try await work.processID()
        var parcel = Parcel()
        parcel.buffers = Array(repeating: try SharedBuffer(count: 1) { _ in }, count: 64)
        var original = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &original)
        var limit = rlimit(rlim_cur: 60, rlim_max: original.rlim_max)
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        do { _ = try await work.echo(parcel) } catch { say("\(error)") }
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &original)
        say("\(try await work.echo(parcel).buffers.count) \(try await work.processID() == helper)")
    }

    /// The kernel limits a user's descriptors in flight, unless the user is root.
    static func sendFilesBesideAStalledPeer(_ work: WorkClient) async throws {
        let helper = try await work.processID()
        var limit = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        var low = rlimit(rlim_cur: 100, rlim_max: limit.rlim_max)
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &low)
        var parcel = Parcel()
        parcel.buffers = Array(repeating: try SharedBuffer(count: 1) { _ in }, count: 10)
        kill(helper, SIGSTOP)
        let calls = (0..<20).map { [parcel] _ in Task { try await work.echo(parcel).buffers.count } }
        try await Task.sleep(for: .milliseconds(200))
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        kill(helper, SIGCONT)
        var total = 0
        for call in calls { total += try await call.value }
        say("\(total) \(try await work.processID() == helper)")
    }
}
