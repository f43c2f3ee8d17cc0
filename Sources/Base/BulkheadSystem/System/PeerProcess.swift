internal import CBulkheadLinux

/// Another process, known in such a way that a later one with the same number can't be taken for it.
///
/// Each fact is nil if it can't be established: the process has gone, or /proc hides it from this one.
package final class PeerProcess: Sendable {
    private enum Identity {
        case held(pidfd: OpenFile)
        /// This takes no descriptor.
        case numbered(id: Int32, serial: UInt)
    }

    private let identity: Identity

    /// `id` is its process ID in this namespace, if that is known.
    init?(owning number: Int32, id: Int32 = 0) {
        guard number >= 0 else { return nil }
        let pidfd = OpenFile(Descriptor(owning: number))
        // A helper's sandbox doesn't let it open a process.
        let serial = id > 0 && !Inheritance.isHelper ? bulkhead_pidfd_serial(pidfd.number) : 0
        let canReopen = serial != 0 && Self.open(id, serial: serial) != nil
        identity = canReopen ? .numbered(id: id, serial: serial) : .held(pidfd: pidfd)
    }

    private static func open(_ id: Int32, serial: UInt) -> OpenFile? {
        guard let number = try? systemCall("pidfd_open", { bulkhead_pidfd_open(id) }) else { return nil }
        let pidfd = OpenFile(Descriptor(owning: number))
        return bulkhead_pidfd_serial(pidfd.number) == serial ? pidfd : nil
    }

    private var pidfd: OpenFile? {
        switch identity {
        case .held(let pidfd): pidfd
        case .numbered(let id, let serial): Self.open(id, serial: serial)
        }
    }

    /// Its supplementary groups, as they are now.
    package var groups: [UInt32]? {
        fact { folder in
            Files.lines(ofProc: folder + "/status").first { $0.hasPrefix("Groups:") }?
                .split(whereSeparator: \.isWhitespace).compactMap { UInt32($0) }
        }
    }

    /// The steps of its path in systemd's hierarchy of control groups.
    package var controlGroup: [Substring]? { fact(Self.controlGroup) }

    static func controlGroup(inProc folder: String) -> [Substring]? {
        let entries = Files.lines(ofProc: folder + "/cgroup").map {
            $0.split(separator: ":", maxSplits: 2, omittingEmptySubsequences: false)
        }.filter { $0.count == 3 }
        return (entries.first { $0[1] == "name=systemd" } ?? entries.first { $0[0] == "0" })?[2].split(separator: "/")
    }

    /// The file that it is running, whatever has become of that file's name, and the name if it still has one.
    package var executable: (file: OpenFile, path: String?)? {
        fact { folder in
            guard let file = try? OpenFile(Descriptor(reading: folder + "/exe")) else { return nil }
            return (file, try? Files.resolve("/proc/self/fd/\(file.number)"))
        }
    }

    /// A process keeps its number until it is reaped, so if it has the number afterwards, what was read was its own.
    private func fact<Value>(_ read: (_ folder: String) -> Value?) -> Value? {
        guard let number, let value = read("/proc/\(number)"), self.number == number else { return nil }
        return value
    }

    /// As the /proc that is mounted here counts.
    private var number: Int? {
        guard let pidfd else { return nil }
        defer { extendLifetime(pidfd) }
        return Files.number(after: "\nPid:", inProc: "/proc/self/fdinfo/\(pidfd.number)").flatMap { $0 > 0 ? $0 : nil }
    }
}
