internal import Glibc

/// A memfd whose size can't change, and a mapping of it. Unchecked because this object never changes: whoever writes to
/// the memory has to agree on that with its readers.
package final class SharedMemory: @unchecked Sendable {
    package let file: OpenFile
    private let contents: Mapping
    /// RLIMIT_DATA doesn't count a memfd, so the maker has as much private address space, which it never touches.
    private let reservation: Mapping?

    /// The caller must have checked that the file is sealed and has this size.
    package convenience init(mapping file: OpenFile, count: Int, isWritable: Bool = false) throws(SystemError) {
        try self.init(file, count: count, isWritable: isWritable, reservation: nil)
    }

    /// `fill` is given zeros. This process pays for every page, and gets `ENOMEM` if they are over its memory limit.
    package convenience init(count: Int, isWritable: Bool = false, fill: (UnsafeMutableRawBufferPointer) -> Void)
        throws(SystemError)
    {
        try self.init(count: count, isWritable: isWritable) { (file: OpenFile) throws(SystemError) in
            // The mapping would keep the seal from being set, so it goes at once.
            let mapping = try Mapping(file, count: count, PROT_READ | PROT_WRITE, MAP_SHARED)
            defer { extendLifetime(mapping) }
            // A page that `fallocate` has made is still a hole until it is written.
            for offset in stride(from: 0, to: count, by: Int(getpagesize())) { mapping.space[offset] = 0 }
            fill(mapping.space)
        }
    }

    /// This takes half the time of filling a mapping, since the kernel needn't clear each page or take a fault for it.
    package convenience init(copying bytes: UnsafeRawBufferPointer) throws(SystemError) {
        try self.init(count: bytes.count, isWritable: false) { (file: OpenFile) throws(SystemError) in
            var done = 0
            while done < bytes.count {
                done += try systemCall("pwrite") {
                    pwrite(file.number, bytes.baseAddress! + done, bytes.count - done, done)
                }
            }
        }
    }

    private convenience init(count: Int, isWritable: Bool, write: (OpenFile) throws(SystemError) -> Void)
        throws(SystemError)
    {
        let file = OpenFile(try Descriptor(memoryFileNamed: "bulkhead-buffer"))
        try systemCall("ftruncate") { ftruncate(file.number, count) }
        let reservation = try Mapping(nil, count: count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS)
        try write(file)
        try isWritable ? file.sealSize() : file.seal()
        try self.init(file, count: count, isWritable: isWritable, reservation: reservation)
    }

    private init(_ file: OpenFile, count: Int, isWritable: Bool, reservation: Mapping?) throws(SystemError) {
        self.file = file
        self.reservation = reservation
        // Before Linux 6.7, a shared mapping of a file that is sealed against writing is refused even for reading.
        contents =
            try isWritable
            ? Mapping(file, count: count, PROT_READ | PROT_WRITE, MAP_SHARED)
            : Mapping(file, count: count, PROT_READ, MAP_PRIVATE)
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

    package func hasSameBytes(as other: SharedMemory) -> Bool {
        defer { extendLifetime((self, other)) }
        return bytes.count == other.bytes.count
            && (bytes.isEmpty || memcmp(bytes.baseAddress!, other.bytes.baseAddress!, bytes.count) == 0)
    }
}

/// `mmap(2)`, until this is released.
private final class Mapping {
    let space: UnsafeMutableRawBufferPointer

    init(_ file: OpenFile?, count: Int, _ access: Int32, _ flags: Int32) throws(SystemError) {
        let start = count == 0 ? nil : mmap(nil, count, access, flags, file?.number ?? -1, 0)
        guard start != MAP_FAILED else { throw SystemError(call: "mmap", number: errno) }
        space = UnsafeMutableRawBufferPointer(start: start, count: count)
        // A copy in a process that another thread forks could write to it, and would keep a seal from being set.
        if flags == MAP_SHARED { madvise(start, count, MADV_DONTFORK) }
    }

    deinit { if let start = space.baseAddress { munmap(start, space.count) } }
}
