internal import Glibc

/// A memfd that can't change, and a read-only mapping of it. Unchecked because nothing can write to that.
package final class SealedMemory: @unchecked Sendable {
    package let file: OpenFile
    /// Good for as long as this object lives.
    package let bytes: UnsafeRawBufferPointer

    /// The caller must have checked that the file is sealed and has this size.
    package init(mapping file: OpenFile, count: Int) throws(SystemError) {
        self.file = file
        // Before Linux 6.7, a shared mapping of a sealed file is refused even for reading.
        bytes = UnsafeRawBufferPointer(try Self.map(file, count: count, PROT_READ, MAP_PRIVATE))
    }

    /// `fill` is given zeros.
    package convenience init(count: Int, fill: (UnsafeMutableRawBufferPointer) -> Void) throws(SystemError) {
        let file = OpenFile(try Descriptor(memoryFileNamed: "bulkhead-buffer"))
        try systemCall("ftruncate") { ftruncate(file.number, count) }
        let space = try Self.map(file, count: count, PROT_READ | PROT_WRITE, MAP_SHARED)
        // A copy of the mapping in a process that another thread forks would keep the seal from being set.
        madvise(space.baseAddress, count, MADV_DONTFORK)
        fill(space)
        munmap(space.baseAddress, count)
        try file.seal()
        try self.init(mapping: file, count: count)
    }

    deinit { if let start = bytes.baseAddress { munmap(UnsafeMutableRawPointer(mutating: start), bytes.count) } }

    package func hasSameBytes(as other: SealedMemory) -> Bool {
        defer { extendLifetime((self, other)) }
        return bytes.count == other.bytes.count
            && (bytes.isEmpty || memcmp(bytes.baseAddress!, other.bytes.baseAddress!, bytes.count) == 0)
    }

    private static func map(
        _ file: OpenFile, count: Int, _ access: Int32, _ flags: Int32
    ) throws(SystemError) -> UnsafeMutableRawBufferPointer {
        let start = count == 0 ? nil : mmap(nil, count, access, flags, file.number, 0)
        guard start != MAP_FAILED else { throw SystemError(call: "mmap", number: errno) }
        return UnsafeMutableRawBufferPointer(start: start, count: count)
    }
}
