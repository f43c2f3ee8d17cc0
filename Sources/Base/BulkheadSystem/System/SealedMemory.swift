internal import Glibc

/// A memfd that can't change, and a read-only mapping of it. Unchecked because nothing can write to that.
package final class SealedMemory: @unchecked Sendable {
    package let file: OpenFile
    private let contents: Mapping
    /// RLIMIT_DATA doesn't count a memfd, so the maker has as much private address space, which it never touches.
    private let reservation: Mapping?

    /// The caller must have checked that the file is sealed and has this size.
    package convenience init(mapping file: OpenFile, count: Int) throws(SystemError) {
        try self.init(file, count: count, reservation: nil)
    }

    /// `fill` is given zeros. This process pays for every page, and gets `ENOMEM` if they are over its memory limit.
    package convenience init(count: Int, fill: (UnsafeMutableRawBufferPointer) -> Void) throws(SystemError) {
        let file = OpenFile(try Descriptor(memoryFileNamed: "bulkhead-buffer"))
        try systemCall("ftruncate") { ftruncate(file.number, count) }
        let reservation = try Mapping(nil, count: count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS)
        try Self.write(file, count: count, by: fill)
        try file.seal()
        try self.init(file, count: count, reservation: reservation)
    }

    private init(_ file: OpenFile, count: Int, reservation: Mapping?) throws(SystemError) {
        self.file = file
        self.reservation = reservation
        // Before Linux 6.7, a shared mapping of a sealed file is refused even for reading.
        contents = try Mapping(file, count: count, PROT_READ, MAP_PRIVATE)
    }

    /// Good for as long as this object lives.
    package var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(contents.space) }

    /// Whether it has a page that its maker never wrote. Whoever first reads such a page pays for it.
    package var hasHoles: Bool {
        // Glibc's module lacks SEEK_HOLE. A count of blocks would not do, since it includes any beyond the end.
        let seekHole: Int32 = 4
        defer { lseek(file.number, 0, SEEK_SET) }
        return !bytes.isEmpty && lseek(file.number, 0, seekHole) != bytes.count
    }

    package func hasSameBytes(as other: SealedMemory) -> Bool {
        defer { extendLifetime((self, other)) }
        return bytes.count == other.bytes.count
            && (bytes.isEmpty || memcmp(bytes.baseAddress!, other.bytes.baseAddress!, bytes.count) == 0)
    }

    /// Its mapping, which would keep the seal from being set, has gone when it returns.
    private static func write(_ file: OpenFile, count: Int, by fill: (UnsafeMutableRawBufferPointer) -> Void)
        throws(SystemError)
    {
        let mapping = try Mapping(file, count: count, PROT_READ | PROT_WRITE, MAP_SHARED)
        defer { extendLifetime(mapping) }
        let space = mapping.space
        // So would a copy of the mapping in a process that another thread forks.
        madvise(space.baseAddress, count, MADV_DONTFORK)
        // A page that `fallocate` has made is still a hole until it is written.
        for offset in stride(from: 0, to: count, by: Int(getpagesize())) { space[offset] = 0 }
        fill(space)
    }
}

/// `mmap(2)`, until this is released.
private final class Mapping {
    let space: UnsafeMutableRawBufferPointer

    init(_ file: OpenFile?, count: Int, _ access: Int32, _ flags: Int32) throws(SystemError) {
        let start = count == 0 ? nil : mmap(nil, count, access, flags, file?.number ?? -1, 0)
        guard start != MAP_FAILED else { throw SystemError(call: "mmap", number: errno) }
        space = UnsafeMutableRawBufferPointer(start: start, count: count)
    }

    deinit { if let start = space.baseAddress { munmap(start, space.count) } }
}
