/// Bytes at a fixed address, which nothing changes once they have been filled.
///
/// Unchecked because only the code that makes or receives them writes to them, before it hands them on. Unlike an
/// array's, their address may be kept, which decoding containers need since they can outlive any closure.
package final class Bytes: @unchecked Sendable {
    package static let empty: Bytes = Bytes(uninitialized: 0)

    let storage: UnsafeMutableRawBufferPointer
    /// What a body's values refer to by index. Most have nothing.
    package var attachments: Attachments?

    init(uninitialized count: Int) { storage = .allocate(byteCount: count, alignment: 1) }

    package convenience init(copying bytes: UnsafeRawBufferPointer) {
        self.init(uninitialized: bytes.count)
        storage.copyMemory(from: bytes)
    }

    deinit { storage.deallocate() }

    package var count: Int { storage.count }
    package var descriptorCount: Int { attachments?.descriptorCount ?? 0 }
    package var streamCount: Int { attachments?.streams.count ?? 0 }

    package func withUnsafeBytes<Result, Failure>(
        _ body: (UnsafeRawBufferPointer) throws(Failure) -> Result
    ) throws(Failure) -> Result {
        defer { extendLifetime(self) }
        return try body(UnsafeRawBufferPointer(storage))
    }
}

extension String {
    /// Nil unless the bytes are valid UTF-8. Nothing is repaired or dropped, not even a byte-order mark.
    init?(validatingUTF8Bytes bytes: UnsafeRawBufferPointer) {
        let units = bytes.assumingMemoryBound(to: UInt8.self)
        // Validation is generic and slow, and ASCII needs none.
        if units.reduce(0, |) < 0x80 {
            self.init(decoding: units, as: UTF8.self)
        } else {
            self.init(validating: units, as: UTF8.self)
        }
    }
}
