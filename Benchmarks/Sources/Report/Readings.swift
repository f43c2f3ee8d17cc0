import FoundationEssentials

/// The median of each peer's readings of each case.
struct Readings {
    private struct Reading: Decodable {
        let peer: String
        let `case`: String
        let value: Double
    }

    static let subject: String = "bulkhead"
    private static let peerNames: KeyValuePairs<String, String> = [
        subject: "Bulkhead", "floor": "bare socket", "floor-epoll": "socket in epoll",
        "floor-shm": "bare shared memory",
        "floor-memfd": "bare memfd", "floor-swift": "bare Swift", "sdbus": "sd-bus", "capnp": "Cap'n Proto",
        "grpc": "gRPC",
        "earlier": "earlier build", "floor-fork": "bare fork", "bwrap": "bubblewrap", "json": "JSON",
    ]
    private static let sharedCases: KeyValuePairs<String, String> = [
        "small.p50": "small call, median, µs", "small.p99": "small call, p99, µs", "small.cpu": "small call, CPU, µs",
        "one-core.small.p50": "small call, one core, µs", "busy.small.p99": "small call, p99, busy, µs",
        "pipelined": "64 in flight, calls/s", "one-core.pipelined": "64 in flight, one core, calls/s",
        "busy.pipelined": "64 in flight, busy, calls/s", "records": "1,000 records, µs",
        "bulk": "16 MiB, µs", "cold": "first call, µs",
    ]
    private static let scaledCases: KeyValuePairs<String, String> = [
        "records": "echo of 100 records, µs", "data": "echo of 100 kB of `Data`, µs",
        "flight": "8 calls in flight, µs for each", "start": "2 helpers, µs to start each",
        "round": "2 helpers called in turn, µs for each", "paused": "one helper called as seldom, µs",
        "memory": "2 helpers, MiB for each",
    ]

    private static let launchCases: KeyValuePairs<String, String> = [
        "cold": "first call of a new host, µs", "restart": "first call to a new helper, µs",
        "bare": "the helper's executable alone, µs", "limited": "new helper with `MemoryLimit`, under systemd, µs",
        "fresh.1": "`.perCall`, one caller, calls/s", "fresh.4": "`.perCall`, four callers, calls/s",
        "descriptors": "host's descriptors for each helper",
    ]
    private static let languageCases: KeyValuePairs<String, String> = [
        "start": "first call to a new helper, µs", "written": "memory written to, KiB",
        "resident": "resident memory, KiB",
        "small": "small call, median, µs",
    ]

    private let medians: [[String]: Double]

    init(lines: some Sequence<String>) throws {
        var values: [[String]: [Double]] = [:]
        for line in lines {
            let reading = try JSONDecoder().decode(Reading.self, from: Data(line.utf8))
            values[[reading.peer, reading.case], default: []].append(reading.value)
        }
        medians = values.mapValues { values in
            let sorted = values.sorted()
            return (sorted[(sorted.count - 1) / 2] + sorted[sorted.count / 2]) / 2
        }
    }

    static func name(of peer: String) -> String { peerNames.first { $0.key == peer }?.value ?? peer }

    subscript(name: String, of peer: String = subject) -> Double? { medians[[peer, name]] }

    var peerRows: [[String]] {
        let peers = Self.peerNames.filter { peer in
            ![Self.subject, "earlier"].contains(peer.key)
                && Self.sharedCases.contains { self[$0.key, of: peer.key] != nil }
        }
        return [["Peer"] + peers.map(\.value)]
            + Self.sharedCases.map { name, title in [title] + peers.map { self[name, of: $0.key].map(format) ?? "" } }
    }

    var otherRows: [[String]] {
        let cases: KeyValuePairs<String, String> = [
            "allocations": "a call among 64, allocations",
            "dictionary": "echo of a million `[String: Int]` entries, µs",
            "result.data.64k": "64 KiB result as `Data`, µs", "result.buffer.64k": "as a new `SharedBuffer`, µs",
            "result.reused.64k": "in a `ReusableBuffer`, µs", "varlink.10": "10 records through varlink, µs",
        ]
        return [["Case", "Bulkhead"]] + cases.compactMap { name, title in self[name].map { [title, format($0)] } }
    }

    var launchRows: [[String]] {
        let builds: KeyValuePairs<String, String> = [
            "earlier": "Earlier build", Self.subject: "Plain", "static": "Static", "unit": "Plain, to a unit",
        ]
        return [["Launch"] + builds.map(\.value)]
            + Self.launchCases.map { name, title in [title] + builds.map { self[name, of: $0.key].map(format) ?? "" } }
    }

    var languageRows: [[String]] {
        [["A helper in", "Swift", "C", "Ratio"]]
            + Self.languageCases.compactMap { name, title in
                guard let swift = self["swift.\(name)"], let c = self["c.\(name)"] else { return nil }
                return [title, format(swift), format(c), format(c / swift, places: 2)]
            }
    }

    var blockingRows: [[String]] {
        let cases: KeyValuePairs<String, String> = [
            "small": "a small call", "children": "100 child tasks", "actor": "the same, with an actor",
            "stream": "a stream of 1,000 items",
        ]
        return [["Work", "Alone, µs", "Beside 2", "Beside 64", "Beside 64 brief ones"]]
            + cases.compactMap { name, title in
                guard let alone = self["blocked.\(name).0"] else { return nil }
                let ratios = ["2", "64", "brief"].compactMap { self["blocked.\(name).\($0)"] }.map { $0 / alone }
                return [title, format(alone)] + ratios.map { format($0, places: 2) + " ×" }
            }
    }

    var scalingRows: [[String]] {
        [["Work at 1×", "1×", "10×", "100×"]]
            + Self.scaledCases.map { name, title in
                [title] + [1, 10, 100].map { self["\(name).\($0)"].map(format) ?? "" }
            }
    }
}
