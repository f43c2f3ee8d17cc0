package import BulkheadManifest
internal import CBulkheadLinux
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
        /// And these 4 to 6, unless they are -1.
        package var extraDescriptors: (Int32, Int32, Int32) = (-1, -1, -1)
        package var arguments: [String] = []
        package var limits: Resources = Resources()
        /// A borrowed descriptor, which then stays open for as long as the process runs.
        package var held: Int32?
        /// Whether it is a helper, whose use of the machine is watched.
        package var isHelper: Bool = false
        /// Whether a helper is starting it. All that it starts then ends with it, whatever their groups.
        package var isHelpersProgram: Bool = false
        /// With its seccomp program.
        package var confinement: (rules: Confinement, filter: [UInt8])?
        /// A borrowed socket, on which the child asks to be put in a control group.
        package var admission: Int32?

        package init(path: String, descriptors: (Int32, Int32, Int32, Int32)) {
            self.path = path
            self.descriptors = descriptors
        }
    }

    /// The kernel can't confine the process.
    package struct Unconfinable: Error {
        package let cause: SystemError

        package init(cause: SystemError) { self.cause = cause }
    }

    package let id: Int32
    /// The bits of `bulkhead_layer_…`.
    package let layers: Int
    /// It becomes readable when the process ends.
    package let lifeline: Descriptor
    /// The keeper runs on this memory, so only reaping may free it.
    private let keeper: Lock<OpaquePointer?>
    /// Kept only if its rules need it to be.
    private let confinement: Confinement?

    /// Returns once the program has been executed. It throws `SystemError` or `Unconfinable`.
    package init(_ request: Request) throws {
        let arguments = CStrings([request.name ?? request.path] + request.arguments)
        let path = CStrings([request.path])
        let environment = CStrings(request.environment.map { "\($0)=\($1)" }.sorted())
        let directory = CStrings(request.directory.map { [$0] } ?? [])
        let (first, extra) = (request.descriptors, request.extraDescriptors)
        let descriptors = (first.0, first.1, first.2, first.3, extra.0, extra.1, extra.2)
        let result = (request.confinement?.filter ?? []).withUnsafeBytes { filter in
            var raw = bulkhead_spawn_request(
                path: path.pointers[0], arguments: arguments.pointers, environment: environment.pointers,
                directory: directory.pointers[0], descriptors: descriptors, held: request.held ?? -1,
                is_helper: request.isHelper, has_cgroup: false, is_helpers_program: request.isHelpersProgram,
                own_network: 0,
                limits: bulkhead_resource_limits(request.limits),
                confinement: request.confinement?.rules.raw,
                filter: filter.baseAddress, filter_bytes: filter.count, admission: request.admission ?? -1)
            return withExtendedLifetime((path, arguments, environment, directory, request)) { bulkhead_spawn(&raw) }
        }
        if let call = result.failed_call {
            let error = SystemError(call: String(cString: call), number: result.error)
            throw result.lacks_sandbox ? Unconfinable(cause: error) : error
        }
        (id, layers) = (result.pid, Int(result.layers))
        keeper = Lock(OpaquePointer(bitPattern: UInt(bitPattern: result.keeper)))
        lifeline = Descriptor(owning: result.lifeline)
        confinement = request.confinement?.rules.holdsFiles == true ? request.confinement?.rules : nil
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
        let isKnown = keeper.withLock { $0.take().map { bulkhead_reap($0, &usage, &signalled, &value) } }
        guard isKnown == true else { return (.unknown, nil) }
        return (signalled ? .signalled(value) : .exited(value), ResourceUsage(ofChild: usage))
    }

    /// For a child that has been killed and reaped: waits for what is left of its group, if that has come to this process
    /// as a container's first. Nothing else would reap it.
    package func reapOrphans() {
        while (try? systemCall("waitpid") { waitpid(-id, nil, 0) }) != nil {}
    }
}

extension bulkhead_resource_limits {
    fileprivate init(_ limits: Resources) {
        func raw(_ limit: Int?) -> UInt64 { UInt64(limit ?? 0) }
        self.init(
            memory_bytes: raw(limits.memoryBytes), processor_seconds: raw(limits.processorSeconds),
            open_files: raw(limits.openFiles), file_bytes: raw(limits.fileBytes), threads: raw(limits.threads),
            processes: raw(limits.processes), temporary_bytes: raw(limits.temporaryBytes))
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
