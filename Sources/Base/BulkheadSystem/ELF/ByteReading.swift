internal import CBulkheadLinux

extension [UInt8] {
    /// `memmem(3)`.
    package func contains(text: String) -> Bool { bulkhead_contains(self, count, text) }

    package var hexadecimal: String {
        let digits = Array("0123456789abcdef".utf8)
        return String(decoding: flatMap { [digits[Int($0 >> 4)], digits[Int($0 & 15)]] }, as: UTF8.self)
    }

    /// The plain value at `offset`, or nil if it doesn't lie wholly inside.
    @inlinable package func load<Value: BitwiseCopyable>(_ type: Value.Type, at offset: Int) -> Value? {
        guard offset >= 0, offset <= count - MemoryLayout<Value>.size else { return nil }
        return withUnsafeBytes { $0.loadUnaligned(fromByteOffset: offset, as: type) }
    }

    /// The NUL-terminated text at `offset`.
    package func cString(at offset: Int) -> String? {
        guard indices.contains(offset), let end = self[offset...].firstIndex(of: 0) else { return nil }
        return String(decoding: self[offset..<end], as: UTF8.self)
    }
}
