/// One of Bulkhead's figures, and how it should stand to another from the same run.
struct Target {
    enum Bound {
        case atMost(Double)
        case atLeast(Double)
    }

    let title: String
    let value: Double
    /// Nil where the bound is on the figure itself.
    let reference: (name: String, value: Double)?
    let bound: Bound

    /// Those whose peers were run.
    static func all(in readings: Readings) -> [Target] {
        func peer(_ peer: String, _ name: String) -> (name: String, value: Double)? {
            readings[name, of: peer].map { (Readings.name(of: peer), $0) }
        }
        let busiest = Readings.libraries.compactMap { peer($0, "pipelined") }.max { $0.value < $1.value }
        let relative: [(String, String, (name: String, value: Double)?, Bound)] = [
            ("small call, median, µs", "small.p50", peer("floor", "small.p50"), .atMost(0.75)),
            ("small call, p99, µs", "small.p99", peer("sdbus", "small.p99"), .atMost(1)),
            ("small call, CPU, µs", "small.cpu", peer("sdbus", "small.cpu"), .atMost(1)),
            ("on one core, µs", "one-core.p50", peer("sdbus", "one-core.p50"), .atMost(1)),
            ("64 in flight, calls/s", "pipelined", busiest, .atLeast(4)),
            ("1,000 records, µs", "records", peer("grpc", "records"), .atMost(1)),
            ("16 MiB as Data, µs", "bulk", peer("capnp", "bulk"), .atMost(1.25)),
            ("16 MiB as SharedBuffer, µs", "buffer", peer("floor-memfd", "bulk"), .atMost(1.2)),
            ("stream, items/s", "stream", busiest, .atLeast(5)),
            ("first call of a new host, µs", "cold", peer("empty", "cold"), .atMost(2)),
            ("first call to a new helper, µs", "restart", peer("empty", "cold"), .atMost(2)),
            ("perCall with a spare, µs", "spare", readings["restart"].map { ("new helper", $0) }, .atMost(0.25)),
        ]
        let absolute: [(String, String, Bound)] = [
            ("idle, wake-ups/s", "idle.wakeups", .atMost(0)), ("idle, helper's MiB", "idle.memory", .atMost(5)),
        ]
        return relative.compactMap { title, name, reference, bound in
            guard let value = readings[name], let reference else { return nil }
            return Target(title: title, value: value, reference: reference, bound: bound)
        }
            + absolute.compactMap { title, name, bound in
                readings[name].map { Target(title: title, value: $0, reference: nil, bound: bound) }
            }
    }

    var ratio: Double { value / (reference?.value ?? 1) }

    /// How many times better than its bound it is. Below 1, it is missed.
    var margin: Double {
        switch bound {
        case .atMost(let most): ratio == most ? 1 : most / ratio
        case .atLeast(let least): ratio / least
        }
    }

    var row: [String] {
        let limit =
            switch bound {
            case .atMost(let most): "≤ \(format(most, places: 2))"
            case .atLeast(let least): "≥ \(format(least, places: 2))"
            }
        let comparison = reference.map { ["\($0.name), \(format($0.value))", format(ratio, places: 2)] } ?? ["", ""]
        return [title, format(value)] + comparison + [limit, margin >= 1 ? "yes" : "**no**"]
    }
}
