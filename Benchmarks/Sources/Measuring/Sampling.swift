import Glibc

/// The same lengths of time as the peers' harness.
public let warmUpMicroseconds: Double = 100e3
public let measureMicroseconds: Double = 500e3

public func microseconds(on clock: clockid_t = CLOCK_MONOTONIC) -> Double {
    var time = timespec()
    precondition(clock_gettime(clock, &time) == 0)
    return Double(time.tv_sec) * 1e6 + Double(time.tv_nsec) / 1e3
}

/// User and system time of this process and of the helper.
public func processorMicroseconds(withHelper helper: pid_t) -> Double {
    var clock = clockid_t()
    precondition(clock_getcpuclockid(helper, &clock) == 0)
    return microseconds(on: CLOCK_PROCESS_CPUTIME_ID) + microseconds(on: clock)
}

/// Times `call` again and again, running `after` untimed, and returns the times.
public func sample(
    for duration: Double, after: (() async throws -> Void)? = nil, _ call: () async throws -> Void
) async throws -> [Double] {
    var samples: [Double] = []
    samples.reserveCapacity(1 << 18)
    var now = microseconds()
    let end = now + duration
    while now < end {
        let start = now
        try await call()
        now = microseconds()
        samples.append(now - start)
        guard let after else { continue }
        try await after()
        now = microseconds()
    }
    return samples
}

public func percentile(_ percent: Int, of samples: [Double]) -> Double {
    samples.sorted()[(samples.count * percent + 99) / 100 - 1]
}

public func median(after: (() async throws -> Void)? = nil, _ call: () async throws -> Void) async throws -> Double {
    _ = try await sample(for: warmUpMicroseconds, after: after, call)
    return percentile(50, of: try await sample(for: measureMicroseconds, after: after, call))
}

public func report(_ name: String, _ value: Double, unit: String = "us", peer: String = "bulkhead") {
    print(#"{"peer":"\#(peer)","case":"\#(name)","value":\#((value * 100).rounded() / 100),"unit":"\#(unit)"}"#)
}

/// The same as `median`, for code that is not async.
public func blockingMedian(_ call: () throws -> Void) throws -> Double {
    let start = microseconds() + warmUpMicroseconds
    var samples: [Double] = []
    while case let before = microseconds(), before < start + measureMicroseconds || samples.isEmpty {
        try call()
        if before >= start { samples.append(microseconds() - before) }
    }
    return percentile(50, of: samples)
}
