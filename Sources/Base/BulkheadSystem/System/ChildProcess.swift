package import BulkheadManifest
package import CBulkheadLinux
internal import Glibc

/// How a process ended.
package enum ExitStatus: Equatable, Sendable, CustomStringConvertible {
    case exited(Int32)
    case signalled(Int32)
    /// Nothing saw how it ended.
    case unknown

    package var isOutOfProcessorTime: Bool { self == .signalled(SIGXCPU) }
    package var isOverFileSize: Bool { self == .signalled(SIGXFSZ) }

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
        /// What it is told that it is called, if that is not its path.
        package var name: String?
        package var environment: [String: String] = [:]
        package var directory: String?
        /// These become the child's descriptors 0 to 3. They are borrowed.
        package var descriptors: (Int32, Int32, Int32, Int32)
        /// It inherits these too, under the same numbers. They are among those of a helper's chosen paths.
        package var keptDescriptors: [Int32] = []
        package var arguments: [String] = []
        /// Whether a helper is starting it. All that it starts then ends with it, whatever their groups.
        package var isHelpersProgram: Bool = false

        package init(path: String, descriptors: (Int32, Int32, Int32, Int32)) {
            self.path = path
            self.descriptors = descriptors
        }
    }

    package let id: Int32
    /// It becomes readable when the process ends.
    package let lifeline: Descriptor
    /// The keeper runs on memory that this points to, so only reaping may free that.
    private nonisolated(unsafe) let process: bulkhead_spawn_result
    private let isReaped: Lock<Bool> = Lock(false)

    /// Takes over a process that has been started.
    package init(adopting process: bulkhead_spawn_result) {
        id = process.pid
        self.process = process
        lifeline = Descriptor(owning: process.lifeline)
    }

    /// Returns once the program has been executed.
    package convenience init(_ request: Request) throws {
        let strings = CStrings()
        defer { extendLifetime(strings) }
        var raw = bulkhead_spawn_request()
        raw.path = strings.copy(request.path)
        raw.arguments = strings.list([request.name ?? request.path] + request.arguments)
        raw.environment = strings.list(request.environment.map { "\($0)=\($1)" }.sorted())
        raw.directory = request.directory.map(strings.copy)
        let first = [request.descriptors.0, request.descriptors.1, request.descriptors.2, request.descriptors.3]
        let rest = (4..<Int32(bulkhead_inherited_count)).map { request.keptDescriptors.contains($0) ? $0 : -1 }
        withUnsafeMutableBytes(of: &raw.descriptors) { $0.copyBytes(from: (first + rest).withUnsafeBytes(Array.init)) }
        raw.is_helpers_program = request.isHelpersProgram
        raw.held = -1
        raw.admission = -1
        let result = bulkhead_spawn(&raw)
        if let call = result.failed_call { throw SystemError(call: String(cString: call), number: result.error) }
        self.init(adopting: result)
    }

    /// Starts a program of the system's, with no input. `output` is borrowed.
    package convenience init(
        systemProgram name: String, _ arguments: [String], environment: [String: String] = [:], output: Int32? = nil
    ) throws {
        let nothing = try Descriptor(reading: "/dev/null")
        let output = output ?? nothing.number
        let folder = (try? FileStatus(path: "/usr/bin/\(name)")) == nil ? "/bin" : "/usr/bin"
        var request = Request(path: "\(folder)/\(name)", descriptors: (nothing.number, output, output, -1))
        (request.arguments, request.environment) = (arguments, environment)
        try self.init(request)
        extendLifetime(nothing)
    }

    /// Runs a program of the system's to its end, and returns all that it wrote.
    package static func runSystemProgram(_ name: String, _ arguments: [String], environment: [String: String])
        throws -> (status: ExitStatus, output: String)
    {
        let output = try Descriptor(memoryFileNamed: name)
        let child = try ChildProcess(systemProgram: name, arguments, environment: environment, output: output.number)
        defer { extendLifetime(child) }
        return (child.reap().status, String(decoding: try output.contents(), as: UTF8.self))
    }

    /// Kills the process and its group. All else that it started is killed too, unless it is an unconfined helper.
    package func kill() { bulkhead_end(lifeline.number) }

    /// If so, `reap` has to wait only for the kernel to clear up.
    package var hasEnded: Bool { bulkhead_has_ended(lifeline.number) }

    /// `waitid(2)`. Only the first call learns anything.
    @discardableResult
    package func reap() -> (status: ExitStatus, usage: ResourceUsage?) {
        var usage = bulkhead_usage()
        var signalled = false
        var value: Int32 = 0
        var process = process
        guard !isReaped.withLock({ exchange(&$0, with: true) }), bulkhead_reap(&process, &usage, &signalled, &value)
        else { return (.unknown, nil) }
        return (signalled ? .signalled(value) : .exited(value), ResourceUsage(ofChild: usage))
    }

    /// For a child that has been killed and reaped: waits for what is left of its group, if that has come to this process
    /// as a container's first. Nothing else would reap it.
    package func reapOrphans() {
        while (try? systemCall("waitpid") { waitpid(-id, nil, 0) }) != nil {}
    }
}

extension bulkhead_resource_limits {
    package init(_ limits: Resources) {
        func raw(_ limit: Int?) -> UInt64 { UInt64(limit ?? 0) }
        self.init(
            memory_bytes: raw(limits.memoryBytes), processor_seconds: raw(limits.processorSeconds),
            open_files: raw(limits.openFiles), file_bytes: raw(limits.fileBytes), threads: raw(limits.threads),
            processes: raw(limits.processes), temporary_bytes: raw(limits.temporaryBytes))
    }
}

/// Copies of strings for C, which last as long as this does.
package final class CStrings {
    private var allocations: [UnsafeMutableRawPointer] = []

    package init() {}

    deinit { for allocation in allocations { free(allocation) } }

    package func copy(_ string: String) -> UnsafePointer<CChar> {
        let copy = strdup(string)!
        allocations.append(copy)
        return UnsafePointer(copy)
    }

    /// An array that ends with a null.
    package func list(_ strings: [String]) -> UnsafePointer<UnsafePointer<CChar>?> {
        let list = calloc(strings.count + 1, MemoryLayout<UnsafePointer<CChar>?>.stride)!
        allocations.append(list)
        let pointers = list.bindMemory(to: UnsafePointer<CChar>?.self, capacity: strings.count + 1)
        for (index, string) in strings.enumerated() { pointers[index] = copy(string) }
        return UnsafePointer(pointers)
    }
}
