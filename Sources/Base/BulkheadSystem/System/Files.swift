internal import CBulkheadLinux
internal import Glibc

/// What `stat(2)` says of a file.
package struct FileStatus: Hashable, Sendable {
    package let size: Int
    package let owner: UInt32
    private let mode: UInt32
    private let device: UInt64
    package let inode: UInt64
    /// When anything about the file last changed, in nanoseconds of the real-time clock. No user can set it.
    package let changeTime: Int64

    private init(_ raw: stat) {
        size = Int(raw.st_size)
        owner = raw.st_uid
        mode = raw.st_mode
        device = UInt64(raw.st_dev)
        inode = UInt64(raw.st_ino)
        changeTime = Int64(raw.st_ctim.tv_sec) &* 1_000_000_000 &+ Int64(raw.st_ctim.tv_nsec)
    }

    package init(path: String, followingLinks: Bool = true) throws(SystemError) {
        var raw = stat()
        try systemCall("stat \(path)") { followingLinks ? stat(path, &raw) : lstat(path, &raw) }
        self.init(raw)
    }

    init(descriptor: Int32) throws(SystemError) {
        var raw = stat()
        try systemCall("fstat") { fstat(descriptor, &raw) }
        self.init(raw)
    }

    /// How long ago `changeTime` was. It is negative if the clock has been set back since.
    var age: Duration {
        var now = timespec()
        clock_gettime(CLOCK_REALTIME, &now)
        return Duration(now) - .nanoseconds(changeTime)
    }

    package var permissions: UInt32 { mode & 0o777 }
    package var isRegular: Bool { mode & S_IFMT == S_IFREG }
    package var isDirectory: Bool { mode & S_IFMT == S_IFDIR }
    package var isLink: Bool { mode & S_IFMT == S_IFLNK }
    package var isExecutable: Bool { mode & 0o111 != 0 }
    package var isWritableByAll: Bool { mode & 0o002 != 0 }

    package func isSameFile(as other: FileStatus) -> Bool { device == other.device && inode == other.inode }
}

package enum Files {
    /// The names in a directory, sorted, without `.` and `..`. With `skippingFolders`, most folders are left out.
    package static func names(in path: String, skippingFolders: Bool = false) throws(SystemError) -> [String] {
        let opened = try systemCall("open \(path)") { open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) }
        let directory = Descriptor(owning: opened).release()
        guard let stream = fdopendir(directory) else {
            defer { close(directory) }
            throw SystemError(call: "fdopendir", number: errno)
        }
        defer { closedir(stream) }
        var names: [String] = []
        while let entry = readdir(stream) {
            if skippingFolders, entry.pointee.d_type == DT_DIR { continue }
            // An entry can be shorter than its C type, so the name is read in place.
            let start = UnsafeRawPointer(entry) + MemoryLayout<dirent>.offset(of: \.d_name)!
            names.append(String(cString: start.assumingMemoryBound(to: CChar.self)))
        }
        return names.filter { $0 != "." && $0 != ".." }.sorted()
    }

    /// The whole of a regular file, or nil if there is nothing at the path.
    package static func contents(of path: String, limit: Int) throws(SystemError) -> [UInt8]? {
        let status: FileStatus
        do { status = try FileStatus(path: path) } catch {
            if error.number == ENOENT || error.number == ENOTDIR { return nil }
            throw error
        }
        guard status.isRegular, status.size <= limit else {
            throw SystemError(call: "read \(path)", number: status.isRegular ? EFBIG : EINVAL)
        }
        return try Descriptor(reading: path).read(status.size, at: 0)
    }

    package static func haveSameContents(_ first: String, _ second: String) throws(SystemError) -> Bool {
        let (one, other) = (try Descriptor(reading: first).contents(), try Descriptor(reading: second).contents())
        // Without optimization, `==` takes seconds for a library.
        return one.count == other.count && memcmp(one, other, one.count) == 0
    }

    /// The lines of a file in /proc, which doesn't say how long it is.
    package static func lines(ofProc path: String) -> [Substring] {
        String(decoding: (try? Descriptor(reading: path).read(256 << 10, at: 0)) ?? [], as: UTF8.self).split(
            separator: "\n")
    }

    /// The number that follows a label in the first 16 KiB of a file in /proc.
    package static func number(after label: String, inProc path: String) -> Int? {
        guard let bytes = try? Descriptor(reading: path).read(16 << 10, at: 0) else { return nil }
        return (bytes + [0]).withUnsafeBytes { text in
            let start = text.baseAddress!.assumingMemoryBound(to: CChar.self)
            return strstr(start, label).map { strtol($0 + label.utf8.count, nil, 10) }
        }
    }

    /// `realpath(3)`.
    package static func resolve(_ path: String) throws(SystemError) -> String {
        guard let resolved = realpath(path, nil) else { throw SystemError(call: "realpath \(path)", number: errno) }
        defer { free(resolved) }
        return String(cString: resolved)
    }

    /// `mkdir(2)`, unless it exists. A mode that lets others in holds whatever the umask, since their sockets or
    /// files may go there too.
    package static func makeDirectory(_ path: String, mode: UInt32) throws(SystemError) {
        do {
            try systemCall("mkdir \(path)") { mkdir(path, mode) }
        } catch {
            guard error.number == EEXIST else { throw error }
            return
        }
        if mode & 0o077 != 0 { try systemCall("chmod \(path)") { chmod(path, mode) } }
    }

    /// The same, with any folders above it that are missing.
    package static func makeDirectories(_ path: String, mode: UInt32) throws(SystemError) {
        guard (try? FileStatus(path: path)) == nil else { return }
        if parent(of: path) != path { try makeDirectories(parent(of: path), mode: mode) }
        try makeDirectory(path, mode: mode)
    }

    /// `mkdtemp(3)`.
    package static func makeUniqueDirectory(startingWith prefix: String) throws(SystemError) -> String {
        var template = Array((prefix + "XXXXXX").utf8CString)
        guard mkdtemp(&template) != nil else { throw SystemError(call: "mkdtemp \(prefix)XXXXXX", number: errno) }
        return template.dropLast().withUnsafeBytes { String(decoding: $0, as: UTF8.self) }
    }

    /// All of `path` before its last component.
    package static func parent(of path: String) -> String {
        guard let slash = path.utf8.lastIndex(of: UInt8(ascii: "/")) else { return "." }
        return slash == path.startIndex ? "/" : String(Substring(path.utf8[..<slash]))
    }

    /// The last component of `path`.
    package static func name(of path: String) -> String {
        path.utf8.split(separator: UInt8(ascii: "/")).last.map { String(Substring($0)) } ?? path
    }

    /// Removes as much of a tree as it can, and follows no link.
    package static func removeTree(_ path: String) { bulkhead_remove_tree(path) }

    /// `glob(3)`: the paths that a pattern matches, sorted.
    package static func matching(_ pattern: String) -> [String] {
        var found = glob_t()
        defer { globfree(&found) }
        guard glob(pattern, 0, nil, &found) == 0 else { return [] }
        return (0..<Int(found.gl_pathc)).compactMap { found.gl_pathv[$0].map { String(cString: $0) } }
    }
}
