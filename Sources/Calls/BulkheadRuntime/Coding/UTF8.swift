extension String {
    /// Nil unless the bytes are valid UTF-8. Nothing is repaired or dropped, not even a byte-order mark.
    @inline(__always)
    init?(validatingUTF8Bytes bytes: UnsafeRawBufferPointer) {
        let units = bytes.assumingMemoryBound(to: UInt8.self)
        guard let text = try? UTF8Span(validating: units.span) else { return nil }
        self.init(copying: text)
    }
}
