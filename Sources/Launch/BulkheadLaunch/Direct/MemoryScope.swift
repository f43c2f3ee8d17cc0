internal import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc
internal import Synchronization

/// Has systemd put a helper in a transient scope of its own, whose control group makes its memory limit a hard one.
///
/// The launching thread is blocked while its child waits for that, so another thread asks the manager.
struct MemoryScope: ~Copyable {
    /// An idle process in the scope. systemd removes an empty scope at once, and with it the count that says whether
    /// the helper was killed for memory.
    final class Placeholder: Sendable {
        fileprivate let process: ChildProcess

        init() throws { process = try ChildProcess(systemProgram: "sleep", ["infinity"]) }

        deinit {
            process.kill()
            process.reap()
        }
    }

    /// How long the manager has to start the scope.
    private static let patience: Duration = .seconds(5)
    /// After a failure, launches don't wait for another until this.
    private static let nextTry: Lock<Instant> = Lock(.now)
    /// Before systemd 253 a scope has no `OOMPolicy`, and carries on after a kill for memory without being told to.
    private static let managerLacksPolicy: Atomic<Bool> = Atomic(false)

    /// For the child.
    let socket: Descriptor
    /// It has to be kept until the helper has been reaped.
    let placeholder: Placeholder

    /// Nil if no manager would give it one. The limits are those of each of so many `helpers`.
    static func offer(to name: String, bytes: Int, tasks: Int?, helpers: Int) throws -> MemoryScope? {
        let scope: UnitScope = CurrentProcess.user == 0 ? .system : .user
        guard scope.hasRunningManager, nextTry.withLock({ $0 <= .now }), bulkhead_can_limit_memory(scope == .user)
        else { return nil }
        // A helper that left its host's service or scope would leave the limits that someone has set on that too.
        let (group, limits) = (CurrentProcess.controlGroup ?? [], bulkhead_own_scope_limits())
        guard !group.contains(where: { $0.hasSuffix(".service") && !$0.hasPrefix("user@") }),
            !limits.limits_memory_or_processor
        else { return nil }
        let ownPart = scope == .system ? group.prefix { !$0.hasPrefix("user@") } : group.drop { !$0.hasPrefix("user@") }
        let tasks = [tasks.map { helpers * $0 + 1 }, limits.tasks > 0 ? Int(limits.tasks) : nil].compactMap(\.self)
            .min()
        let properties =
            [
                ["Description", "s", "The helper \(name)"], ["CollectMode", "s", "inactive-or-failed"],
                ["MemoryMax", "t", "\(helpers * (bytes + UnitFiles.memoryAllowance))"], ["MemorySwapMax", "t", "0"],
            ] + (ownPart.last { $0.hasSuffix(".slice") }.map { [["Slice", "s", String($0)]] } ?? [])
            + (tasks.map { [["TasksMax", "t", "\($0)"]] } ?? [])

        var ends = try DescriptorPair.sockets()
        let near = OpenFile(ends.takeFirst())
        let placeholder = try Placeholder()
        let other = placeholder.process.id
        let launchingThread = pthread_self()
        BlockingPool.run(.files) {
            defer { extendLifetime(near) }
            // With no thread to spare, the launching thread gets this job, and would wait for a child that it has to start.
            guard pthread_self() != launchingThread else { return }
            var process: Int32 = 0
            guard (try? systemCall("read") { read(near.number, &process, 4) }) == 4 else { return }
            var answer: UInt8 = place(process, beside: other, properties: properties, scope: scope) ? 1 : 0
            if answer == 0 { nextTry.withLock { $0 = .now + .seconds(60) } }
            send(near.number, &answer, 1, Int32(MSG_NOSIGNAL))
        }
        return MemoryScope(socket: ends.takeSecond(), placeholder: placeholder)
    }

    private static func start(_ unit: String, with properties: [[String]], scope: UnitScope) -> Bool {
        let call = [
            "--\(scope.rawValue)", "--timeout=\(patience.components.seconds)", "--allow-interactive-authorization=no",
            "call",
            "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
            "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "\(properties.count)",
        ]
        let result = try? ChildProcess.runSystemProgram(
            "busctl", call + properties.joined() + ["0"], environment: ["XDG_RUNTIME_DIR": scope.runtimeFolder])
        return result?.status == .exited(0)
    }

    private static func place(_ process: Int32, beside other: Int32, properties: [[String]], scope: UnitScope) -> Bool {
        let unit = "bulkhead-\(process)-\(String(UInt32.random(in: 0...UInt32.max), radix: 16)).scope"
        let properties = [["PIDs", "au", "2", "\(process)", "\(other)"]] + properties
        let deadline = Instant.now + patience
        // Otherwise the kernel's killing one of its programs would have the manager stop the helper too.
        if managerLacksPolicy.load(ordering: .relaxed)
            || !start(unit, with: properties + [["OOMPolicy", "s", "continue"]], scope: scope)
        {
            guard Instant.now < deadline, start(unit, with: properties, scope: scope) else { return false }
            managerLacksPolicy.store(true, ordering: .relaxed)
        }
        // The answer comes before the scope has started.
        while !bulkhead_has_memory_cgroup(process, unit) {
            guard Instant.now < deadline else { return false }
            usleep(500)
        }
        return true
    }
}
