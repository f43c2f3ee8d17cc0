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
        func sdbus(_ name: String) -> (name: String, value: Double)? { peer("sdbus", name) }
        let empty = readings["empty"].map { ("empty program", $0) }
        let plain = readings["object.plain"].map { ("plain call", $0) }
        let data = readings["result.data.7m"].map { ("`Data`", $0) }
        let records = readings["coding.plain.1000"].map { ("without", $0) }
        let call = readings["call.plain"].map { ("plain call", $0) }
        let fork = readings["fork.small"].map { ("a plain fork", $0) }
        let relative: [(String, String, (name: String, value: Double)?, Bound)] = [
            ("small call, median, µs", "small.p50", peer("floor", "small.p50"), .atMost(0.75)),
            ("small call, median, µs", "small.p50", peer("earlier", "small.p50"), .atMost(1)),
            ("small call, p99, µs", "small.p99", sdbus("small.p99"), .atMost(1)),
            ("small call, CPU, µs", "small.cpu", sdbus("small.cpu"), .atMost(1)),
            ("small call, one core, µs", "one-core.small.p50", sdbus("one-core.small.p50"), .atMost(1)),
            ("small call, p99, busy, µs", "busy.small.p99", sdbus("busy.small.p99"), .atMost(1.5)),
            ("64 in flight, calls/s", "pipelined", sdbus("pipelined"), .atLeast(2.5)),
            ("64 in flight, one core, calls/s", "one-core.pipelined", sdbus("one-core.pipelined"), .atLeast(2.5)),
            ("64 in flight, busy, calls/s", "busy.pipelined", sdbus("busy.pipelined"), .atLeast(1.5)),
            ("1,000 records, µs", "records", peer("grpc", "records"), .atMost(0.9)),
            ("with an enum and a dictionary, µs", "tagged", readings["records"].map { ("plain", $0) }, .atMost(3)),
            ("with `CodingKeys`, µs", "coding.keyed.1000", records, .atMost(1.5)),
            ("with their own coding, µs", "coding.custom.1000", peer("json", "coding.custom.1000"), .atMost(0.25)),
            ("of Foundation's types, µs", "coding.links.1000", peer("json", "coding.links.1000"), .atMost(0.25)),
            ("10,000 records by varlink, µs", "varlink.10000", peer("json", "varlink.10000"), .atMost(3)),
            ("`XPCSession.sendSync`, µs", "xpc.sync", sdbus("small.p50"), .atMost(0.6)),
            ("`XPCSession.send` with a handler, µs", "xpc.handler", sdbus("small.p50"), .atMost(1)),
            ("`blocking`, µs", "call.blocking", call, .atMost(3)),
            ("7 MiB result in a new `SharedBuffer`, µs", "result.buffer.7m", data, .atMost(1)),
            ("7 MiB result in a `ReusableBuffer`, µs", "result.reused.7m", data, .atMost(1)),
            ("16 MiB as Data, µs", "bulk", peer("capnp", "bulk"), .atMost(1.25)),
            ("16 MiB as SharedBuffer, µs", "buffer", peer("floor-memfd", "bulk"), .atMost(1.2)),
            ("stream, items/s", "stream", sdbus("pipelined"), .atLeast(8)),
            ("call on an object, µs", "object.call", plain, .atMost(1.3)),
            ("make, call and release an object, µs", "object.life", peer("capnp", "object.life"), .atMost(0.5)),
            ("call that calls its host back, µs", "object.callback", plain, .atMost(4)),
            ("call that calls a closure back, µs", "object.closure", plain, .atMost(4)),
            ("one-way closure, calls/s", "object.one-way", sdbus("pipelined"), .atLeast(8)),
            ("a fork for each call, calls/s", "fork.small", peer("floor-fork", "fresh.fork"), .atLeast(0.4)),
            ("with 100 MiB of set-up, calls/s", "fork.heavy", peer("floor-fork", "heavy.fork"), .atLeast(0.6)),
            ("with `MemoryLimit`, calls/s", "fork.limited", fork, .atLeast(0.7)),
            ("as a system unit, calls/s", "fork.unit", fork, .atLeast(0.7)),
            ("libmagic in a fork, files/s", "fork.magic", peer("bwrap", "magic"), .atLeast(2)),
            ("`true` in a fork, runs/s", "fork.true", peer("bwrap", "true"), .atLeast(1)),
            ("`true` with no template, runs/s", "fork.executed", peer("bwrap", "true"), .atLeast(0.4)),
            ("first call of a new host, µs", "cold", empty, .atMost(2)),
            ("first call of a new host, µs", "cold", peer("grpc", "cold"), .atMost(0.6)),
            ("first call to a new helper, µs", "restart", empty, .atMost(1.5)),
            ("perCall, calls/s", "fresh.1", peer("earlier", "fresh.1"), .atLeast(1.7)),
            ("perCall with a spare, µs", "spare", readings["restart"].map { ("new helper", $0) }, .atMost(0.25)),
        ]
        let absolute: [(String, String, Bound)] = [
            ("idle, wake-ups/s", "idle.wakeups", .atMost(0)), ("idle, helper's MiB", "idle.memory", .atMost(5)),
            ("descriptors for each helper", "descriptors", .atMost(4)),
            ("each of 100,000 objects, bytes", "object.bytes", .atMost(512)),
            ("descriptors for those objects", "object.descriptors", .atMost(0)),
            ("a call among 64, instructions", "instructions", .atMost(15_000)),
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
