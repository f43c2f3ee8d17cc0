internal import BulkheadSystem
internal import CBulkheadLinux
internal import Dispatch
internal import Glibc

/// Has systemd put a helper in a transient scope of its own, whose control group makes its memory limit a hard one.
///
/// The launching thread is blocked while its child waits for that, so another thread asks the manager.
struct MemoryScope: ~Copyable {
    /// How long the manager has to start the scope.
    private static let patience: Duration = .seconds(5)
    /// After a failure, launches don't wait for another until this.
    private static let nextTry: Lock<Instant> = Lock(.now)

    /// For the child.
    let socket: Descriptor

    /// Nil if no manager would give it one.
    static func offer(to name: String, bytes: Int, tasks: Int?) throws(SystemError) -> MemoryScope? {
        let scope: UnitScope = CurrentProcess.user == 0 ? .system : .user
        guard scope.hasRunningManager, nextTry.withLock({ $0 <= .now }), bulkhead_can_limit_memory(scope == .user)
        else { return nil }
        // A helper that left its host's service or scope would leave the limits that someone has set on that too.
        let (group, limits) = (CurrentProcess.controlGroup ?? [], bulkhead_own_scope_limits())
        guard !group.contains(where: { $0.hasSuffix(".service") && !$0.hasPrefix("user@") }),
            !limits.limits_memory_or_processor
        else { return nil }
        let ownPart = scope == .system ? group.prefix { !$0.hasPrefix("user@") } : group.drop { !$0.hasPrefix("user@") }
        let tasks = [tasks, limits.tasks > 0 ? Int(limits.tasks) : nil].compactMap(\.self).min()
        let properties =
            [
                ["Description", "s", "The helper \(name)"], ["CollectMode", "s", "inactive-or-failed"],
                ["MemoryMax", "t", "\(bytes + UnitFiles.memoryAllowance)"], ["MemorySwapMax", "t", "0"],
            ] + (ownPart.last { $0.hasSuffix(".slice") }.map { [["Slice", "s", String($0)]] } ?? [])
            + (tasks.map { [["TasksMax", "t", "\($0)"]] } ?? [])

        var ends = try DescriptorPair.sockets()
        let near = OpenFile(ends.takeFirst())
        DispatchQueue(label: "bulkhead.scope").async {
            defer { extendLifetime(near) }
            var process: Int32 = 0
            guard (try? systemCall("read") { read(near.number, &process, 4) }) == 4 else { return }
            var answer: UInt8 = place(process, properties: properties, scope: scope) ? 1 : 0
            if answer == 0 { nextTry.withLock { $0 = .now + .seconds(60) } }
            send(near.number, &answer, 1, Int32(MSG_NOSIGNAL))
        }
        return MemoryScope(socket: ends.takeSecond())
    }

    private static func place(_ process: Int32, properties others: [[String]], scope: UnitScope) -> Bool {
        let unit = "bulkhead-\(process)-\(String(UInt32.random(in: 0...UInt32.max), radix: 16)).scope"
        let properties = [["PIDs", "au", "1", "\(process)"]] + others
        let call = [
            "--\(scope.rawValue)", "--timeout=\(patience.components.seconds)", "--allow-interactive-authorization=no",
            "call",
            "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
            "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "\(properties.count)",
        ]
        let deadline = Instant.now + patience
        let result = try? ChildProcess.runSystemProgram(
            "busctl", call + properties.joined() + ["0"], environment: ["XDG_RUNTIME_DIR": scope.runtimeFolder])
        guard result?.status == .exited(0) else { return false }
        // The answer comes before the scope has started.
        while !bulkhead_has_memory_cgroup(process, unit) {
            guard Instant.now < deadline else { return false }
            usleep(500)
        }
        return true
    }
}
