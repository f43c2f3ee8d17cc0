import Bulkhead
import BulkheadProbeAPI
import CBulkheadSeccomp
import Foundation

/// A host for the tests that need a process of their own: to kill, to run as another user, or to count resources in.
///
///     BulkheadProbeHost LEVEL STEP...
@main
struct Host {
    static func main() async {
        let probe: any Probe =
            switch CommandLine.arguments[1] {
            case "enhanced": ProbeClient()
            case "standard": StandardProbeClient()
            case "shared": SharedProbeClient()
            default: UnconfinedProbeClient()
            }
        for step in CommandLine.arguments.dropFirst(2) {
            let (name, argument) = (step.prefix { $0 != "=" }, String(step.drop { $0 != "=" }.dropFirst()))
            do {
                switch CommandLine.arguments[1] {
                case "work": try await runWork(name, argument)
                case "strain": try await runStrain(name, argument)
                case "puppet" where name != "pause" && name != "shell": try await runPuppet(name, argument)
                case "forks" where name != "pause" && name != "shell": try await runForks(name, argument)
                case "soak": try await soak(calls: Int(name)!, seed: UInt64(argument) ?? 1)
                case "service" where name != "pause": try await runService(name, argument)
                default: try await run(name, argument, probe: probe)
                }
            } catch let error as BulkheadError {
                say("\(error.code) mayHaveRun=\(error.mayHaveRun): \(error)")
            } catch {
                say("\(error)")
            }
        }
    }

    static func run(_ step: Substring, _ argument: String, probe: any Probe) async throws {
        switch step {
        case "pid": say("\(try await probe.processID())")
        case "resource": say(try await probe.resource() ?? "none")
        case "attempt":
            say(
                "\(try await probe.attempt(JSONDecoder().decode(Attempt.self, from: Data(argument.replacing("HOST", with: "\(getpid())").utf8))))"
            )
        case "program": say("\(try await probe.startProgram())")
        case "print": try await probe.say(argument, onStandardError: false)
        case "crash": try await probe.end(.fatalError(argument))
        case "stick": try await probe.wait(.computing, as: "stuck", until: .never)
        case "time-out": try await timeOut(probe)
        case "allocate": say("\(try await probe.allocate(mebibytes: Int(argument)!))")
        case "count":
            try await probe.increment(argument)
            say("\(try await probe.count(of: argument))")
        case "spaced-calls": try await spacedCalls(Int(argument)!, probe: probe)
        case "launcher":
            say("\(try await AppExtensionPoint.Monitor(appExtensionPoint: .enhanced).identities[0].launchMethod)")
        case "pause": _ = await Task.detached { readLine() }.value
        case "abandon-starts": say("\(try await helpersLeftByAbandonedStarts())")
        case "as-user": seteuid(uid_t(argument)!)
        case "ignore-children": signal(SIGCHLD, SIG_IGN)
        case "close-standard-input": close(0)
        case "deny": deny(argument)
        case "threads":
            say("\(try FileManager.default.contentsOfDirectory(atPath: "/proc/self/task").filter(isBulkheads).count)")
        case "descriptors": say("\(try await settledDescriptors())")
        case "exhaust-processes": try await withLimit(__RLIMIT_NPROC, at: 1) { _ = try await probe.processID() }
        case "exhaust-memory":
            try await withLimit(RLIMIT_DATA, at: (ownStatus("VmData") << 10) + (32 << 20)) {
                _ = try await probe.bytes(count: 63 << 20)
            }
        case "zombies": try await waitForNoZombies()
        case "exhaust-descriptors":
            // On its way to rest, the main thread has libdispatch make a descriptor, and that traps if it can't.
            let resting = "\(seccomp_syscall_resolve_name("rt_sigsuspend")) "
            repeat {
                try await Task.sleep(for: .milliseconds(1))
            } while try !String(contentsOfFile: "/proc/self/syscall", encoding: .utf8).hasPrefix(resting)
            launchWithFewDescriptors(try await AppExtensionPoint.Monitor(appExtensionPoint: .standard).identities[0])
        default: try await runHabit(step, argument, probe: probe)
        }
    }

    /// How often a helper is running after its start has been cancelled and the point's helpers have been stopped.
    static func helpersLeftByAbandonedStarts() async throws -> Int {
        var count = 0
        for _ in 1...40 {
            let start = Task.immediate { try await ProbeClient().startHelper() }
            start.cancel()
            _ = await start.result
            await AppExtensionPoint.enhanced.helpers.stop()
            try await Task.sleep(for: .milliseconds(20))
            count += AppExtensionPoint.enhanced.helpers.running.count
        }
        return count
    }

    /// Gets a call stuck, and waits until its helper has been replaced.
    static func timeOut(_ probe: any Probe) async throws {
        let hasty: any Probe =
            probe is SharedProbeClient
            ? SharedProbeClient().with(timeout: .seconds(1)) : ProbeClient().with(timeout: .seconds(1))
        try await probe.increment("before")
        do { try await hasty.wait(.computing, as: "stuck", until: .never) } catch let error as BulkheadError {
            say("\(error.code)")
        }
        while try await probe.count(of: "before") > 0 { try await Task.sleep(for: .milliseconds(50)) }
        say("replaced")
    }

    /// Each call writes its number to the helper's standard error. The pauses straddle an idle time of 20 ms.
    static func spacedCalls(_ count: Int, probe: any Probe) async throws {
        var helpers: Set<Int32> = []
        for number in 1...count {
            try await probe.say("call \(number)", onStandardError: true)
            helpers.insert(try await probe.processID())
            try await Task.sleep(for: .microseconds(17_000 + number * 7919 % 8000))
        }
        say("\(helpers.count)")
    }

    static func withLimit(_ resource: __rlimit_resource, at value: Int, _ body: () async throws -> Void) async throws {
        var original = rlimit()
        getrlimit(Int32(resource.rawValue), &original)
        var limit = rlimit(rlim_cur: rlim_t(value), rlim_max: original.rlim_max)
        setrlimit(Int32(resource.rawValue), &limit)
        defer { setrlimit(Int32(resource.rawValue), &original) }
        try await body()
    }

    /// For the first process of a PID namespace: says how many others are in it, once that is none or plainly stays.
    static func waitForNoZombies() async throws {
        func others() throws -> Int {
            try FileManager.default.contentsOfDirectory(atPath: "/proc").count { Int($0) ?? 0 > 1 }
        }
        for _ in 0..<2000 {
            if try others() == 0 { break }
            try await Task.sleep(for: .milliseconds(10))
        }
        say("\(try others()) others")
    }

    static func say(_ line: String) { FileHandle.standardOutput.write(Data((line + "\n").utf8)) }

    static func isBulkheads(thread: String) -> Bool {
        thread != "\(getpid())"
            && (try? String(contentsOfFile: "/proc/self/task/\(thread)/comm", encoding: .utf8))?.hasPrefix("bulkhead")
                == true
    }

    /// What is open besides the standard streams and the event loops, once that is nothing or plainly stays open.
    static func settledDescriptors() async throws -> [String] {
        func open() -> [String] {
            (3..<1024).filter { fcntl($0, F_GETFD) == FD_CLOEXEC }
                .compactMap { try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/\($0)") }
                .filter { !$0.contains(/eventpoll|eventfd|timerfd|inotify/) }
        }
        for _ in 0..<2000 {
            if open().isEmpty { return [] }
            try await Task.sleep(for: .milliseconds(10))
        }
        return open()
    }

    /// Launches with room for 0, 1, 2… more descriptors until that works, and prints the codes that it failed with.
    /// It never suspends meanwhile, because libdispatch traps when it finds no descriptor.
    static func launchWithFewDescriptors(_ identity: AppExtensionIdentity) {
        // The test runner passes on whatever its other tests happen to have open.
        for stray in 3..<1024 as Range<Int32> where fcntl(stray, F_GETFD) == 0 { close(stray) }
        var original = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &original)
        defer { setrlimit(Int32(RLIMIT_NOFILE.rawValue), &original) }
        var codes: Set<String> = []
        for room in 0..<64 where !codes.contains("success") {
            var limit = rlimit(rlim_cur: 3 + rlim_t(room), rlim_max: original.rlim_max)
            setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
            do {
                _ = try AppExtensionProcess(configuration: .init(appExtensionIdentity: identity))
                codes.insert("success")
            } catch {
                codes.insert(room < 63 ? (error as? BulkheadError)?.code.description ?? "\(error)" : "\(error)")
            }
        }
        say(codes.sorted().joined(separator: " "))
    }

    /// Makes a system call look missing to this process, as an old kernel or a container would.
    static func deny(_ call: String) {
        let filter = seccomp_init(SCMP_ACT_ALLOW)
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1)
        // SCMP_ACT_ERRNO, a macro that Swift can't import.
        seccomp_rule_add_array(filter, 0x0005_0000 | UInt32(ENOSYS), seccomp_syscall_resolve_name(call), 0, nil)
        precondition(seccomp_load(filter) == 0)
    }
}
