import BulkheadRuntime

/// Something that reads what a stranger has written. `Scripts/fuzz` compiles this folder with libFuzzer.
protocol FuzzTarget {
    /// Valid inputs to start from.
    static func seeds() throws -> [[UInt8]]
    /// Traps if a rule is broken. Returns whether the input was accepted.
    @discardableResult static func run(_ input: [UInt8]) -> Bool
}

func fuzzTarget(named name: String) -> (any FuzzTarget.Type)? {
    [
        "frames": FrameFuzzing.self, "bodies": BodyFuzzing.self, "session": SessionFuzzing.self,
        "manifest": ManifestFuzzing.self,
    ][name]
}

extension Bytes {
    static func of(_ array: [UInt8]) -> Bytes { array.withUnsafeBytes(Bytes.init(copying:)) }

    var array: [UInt8] { joined.withOwnBytes { Array($0) } }
}

extension Frame {
    var array: [UInt8] {
        var head = ByteBuffer()
        appendHead(to: &head)
        return Array(head.bytes) + body.array
    }
}
