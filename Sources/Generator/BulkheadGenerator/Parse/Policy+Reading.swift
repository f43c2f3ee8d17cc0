internal import BulkheadManifest

extension Policy {
    private static let counts: ClosedRange<Int> = 1...1 << 20

    /// Returns false if the call is not one of the limits.
    mutating func applyLimit(_ call: BuilderCall) throws(Problem) -> Bool {
        func only(_ label: String, in range: ClosedRange<Int>, example: Int) throws(Problem) -> Int {
            try call.requireLabels([label], example: "\(call.name)(\(label): \(example))")
            return try call.integer(label, in: range)
        }
        func mebibytes(in range: ClosedRange<Int>) throws(Problem) -> Int {
            try only("mebibytes", in: range, example: 256) << 20
        }
        switch call.name {
        case "MemoryLimit": resources.memoryBytes = try mebibytes(in: Resources.memoryMebibytes)
        case "CPULimit": resources.processorSeconds = try only("seconds", in: Resources.processorSeconds, example: 10)
        case "OpenFileLimit": resources.openFiles = try only("count", in: Resources.openFiles, example: 64)
        case "FileSizeLimit": resources.fileBytes = try mebibytes(in: Resources.fileMebibytes)
        case "ThreadLimit": resources.threads = try only("count", in: Resources.threads, example: 32)
        case "ProcessLimit": resources.processes = try only("count", in: Resources.processes, example: 256)
        case "TemporaryDiskLimit": resources.temporaryBytes = try mebibytes(in: Resources.fileMebibytes)
        case "MessageLimit": limits.messageBytes = try mebibytes(in: 1...Limits.largestMessageBytes >> 20)
        case "NestingLimit": limits.nesting = try only("levels", in: 1...Limits.deepestNesting, example: 128)
        case "DescriptorLimit": limits.descriptors = try only("count", in: 1...Limits.mostDescriptors, example: 64)
        case "BufferLimit": limits.bufferBytes = try mebibytes(in: 1...1 << 24)
        case "IdleTimeout": idleTimeoutMilliseconds = try call.milliseconds()
        case "StreamGrace": streamGraceMilliseconds = try call.milliseconds()
        case "CallTimeout": callTimeoutMilliseconds = try call.milliseconds()
        case "CallWindow":
            try call.allowLabels(
                "calls", "mebibytes", "descriptors", example: "CallWindow(calls: 1024, mebibytes: 128)")
            if let calls = try call.integerIfGiven("calls", in: Self.counts) { limits.windowCalls = calls }
            if let size = try call.integerIfGiven("mebibytes", in: Self.counts) { limits.windowBytes = size << 20 }
            if let count = try call.integerIfGiven("descriptors", in: Self.counts) { limits.windowDescriptors = count }
        case "StreamWindow":
            try call.allowLabels("items", "mebibytes", example: "StreamWindow(items: 1024, mebibytes: 4)")
            if let items = try call.integerIfGiven("items", in: Self.counts) { limits.streamItems = items }
            if let size = try call.integerIfGiven("mebibytes", in: Self.counts) { limits.streamBytes = size << 20 }
        default: return false
        }
        return true
    }

    mutating func applyLifecycle(_ call: BuilderCall) throws(Problem) {
        try call.requireLabels(["_"], example: "Lifecycle(.perCall)")
        var pool = Pool()
        switch call.nestedCall() {
        case let kind? where kind.name == "pool":
            let example = ".pool(size: 4, queue: 1024, callsPerHelper: 1000, spares: 2)"
            try kind.allowLabels("size", "queue", "callsPerHelper", "spares", example: example)
            lifecycle = .pool
            pool.size = try kind.integer("size", in: Pool.sizes)
            pool.callsPerHelper = try kind.integerIfGiven("callsPerHelper", in: 1...1 << 40)
        case let kind? where kind.name == "perCall":
            try kind.allowLabels(
                "processes", "queue", "spares", example: ".perCall(processes: 4, queue: 1024, spares: 2)")
            lifecycle = .perCall
            pool.size = try kind.integerIfGiven("processes", in: Pool.sizes)
        case let kind? where kind.name == "perClient":
            try kind.allowLabels("processes", "queue", example: ".perClient(processes: 4, queue: 1024)")
            lifecycle = .perClient
            pool.size = try kind.integerIfGiven("processes", in: Pool.sizes)
        default:
            let name = try call.choice("_", among: ["perHost", "shared", "perClient", "perCall", "pool(size: 4)"])
            lifecycle = Lifecycle(rawValue: name)!
        }
        if let queue = try call.nestedCall()?.integerIfGiven("queue", in: 0...100_000) { pool.queue = queue }
        pool.spares = try call.nestedCall()?.integerIfGiven("spares", in: 0...(pool.size ?? Pool.sizes.upperBound))
        if lifecycle == .perCall { pool.callsPerHelper = 1 }
        if lifecycle == .perCall || lifecycle == .pool { self.pool = pool }
        if lifecycle == .perClient, pool != Pool() { clientCap = pool }
    }
}
