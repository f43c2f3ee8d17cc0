internal import CBulkheadLinux
internal import Glibc
internal import Synchronization

/// How a process ended.
package enum ExitStatus: Equatable, Sendable, CustomStringConvertible {
    case exited(Int32)
    case signalled(Int32)
    /// Something else in this process reaped it, as happens when SIGCHLD is ignored.
    case unknown

    /// Swift aborts when an allocation fails, and C that doesn't check faults.
    package var isLikeFailedAllocation: Bool { self == .signalled(SIGABRT) || self == .signalled(SIGSEGV) }

    package var description: String {
        switch self {
        case .exited(let status): return "exited with status \(status)"
        case .signalled(let signal):
            let name = bulkhead_signal_name(signal).map { " (SIG\(String(cString: $0)))" } ?? ""
            return "was killed by signal \(signal)\(name)"
        case .unknown: return "ended"
        }
    }
}

/// A process that this one started, in a process group of its own that cannot outlive this value or this process.
package final class ChildProcess: Sendable {
    package struct Request {
        package var path: String
        package var environment: [String: String] = [:]
        package var directory: String?
        /// These become the child's descriptors 0 to 3. They are borrowed.
        package var descriptors: (Int32, Int32, Int32, Int32)
        package var memoryLimitBytes: Int?
        /// A borrowed Landlock ruleset and a seccomp program.
        package var confinement: (ruleset: Int32, filter: [UInt8])?

        package init(path: String, descriptors: (Int32, Int32, Int32, Int32)) {
            self.path = path
            self.descriptors = descriptors
        }
    }

    package let id: Int32
    /// The pidfd, which becomes readable when the process ends.
    package let handle: Descriptor
    private let lifeline: Mutex<DescriptorPair?>

    /// Returns once the program has been executed.
    package init(_ request: Request) throws(SystemError) {
        let lifeline = try DescriptorPair.pipe()
        let arguments = CStrings([request.path])
        let environment = CStrings(request.environment.map { "\($0)=\($1)" }.sorted())
        let directory = CStrings(request.directory.map { [$0] } ?? [])
        let ends = lifeline.numbers
        let result = (request.confinement?.filter ?? []).withUnsafeBytes { filter in
            var raw = bulkhead_spawn_request(
                path: arguments.pointers[0], arguments: arguments.pointers, environment: environment.pointers,
                directory: directory.pointers[0], descriptors: request.descriptors, lifeline: ends,
                memory_limit: UInt64(request.memoryLimitBytes ?? 0), ruleset: request.confinement?.ruleset ?? -1,
                filter: filter.baseAddress, filter_bytes: filter.count)
            return withExtendedLifetime((arguments, environment, directory)) { bulkhead_spawn(&raw) }
        }
        if let call = result.failed_call { throw SystemError(call: String(cString: call), number: result.error) }
        id = result.pid
        handle = Descriptor(owning: result.pidfd)
        self.lifeline = Mutex(lifeline)
    }

    /// Kills the process and all that is left of its group.
    package func kill() {
        bulkhead_pidfd_signal(handle.number, SIGKILL)
        lifeline.withLock { $0 = nil }
    }

    /// `waitid(2)`. Returns nil while the process runs.
    package func reap(waiting: Bool) -> ExitStatus? {
        var signalled = false
        var value: Int32 = 0
        switch try? systemCall("waitid", { bulkhead_pidfd_reap(handle.number, waiting, &signalled, &value) }) {
        case 0: return nil
        case 1: return signalled ? .signalled(value) : .exited(value)
        default: return .unknown
        }
    }
}

/// A null-terminated array of C strings.
private final class CStrings {
    let pointers: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>
    private let count: Int

    init(_ strings: [String]) {
        count = strings.count
        pointers = .allocate(capacity: count + 1)
        for (index, string) in strings.enumerated() { pointers[index] = strdup(string) }
        pointers[count] = nil
    }

    deinit {
        for index in 0..<count { free(pointers[index]) }
        pointers.deallocate()
    }
}
