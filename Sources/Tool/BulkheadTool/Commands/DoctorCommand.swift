internal import BulkheadLaunch
internal import BulkheadSystem
internal import BulkheadTrust
internal import CBulkheadLinux
internal import Glibc

enum DoctorCommand: Command {
    private struct Finding: Encodable {
        let name: String
        let isAvailable: Bool
        /// Whether a confined helper can't start without it.
        var isRequired: Bool = false
        let detail: String
    }

    static let help: Help = Help(
        name: "doctor",
        summary: "Say which sandbox layers and managers this machine has, and how to fix what is missing",
        usage: "[--json]", details: "The status is 1 if confined helpers can't be started here.",
        options: ["--json": "Print the findings as JSON"], examples: [""])

    static func run(_ arguments: Arguments) throws -> Int32 {
        var (landlock, namespaces) = (landlock(), namespaces())
        if !landlock.isAvailable, !namespaces.isAvailable, !bulkhead_read_choices().allow_seccomp_only {
            (landlock.isRequired, namespaces.isRequired) = (true, true)
        }
        let findings = [
            seccomp(), landlock, namespaces, manager(.system), manager(.user), controlGroups(), memoryController(),
            threadLimits(), fileSystem(), signatures(), peers(),
        ]
        let rows = findings.map { [$0.isAvailable ? "ok" : $0.isRequired ? "MISSING" : "absent", $0.name, $0.detail] }
        print(arguments.has("--json") ? try json(findings) : table(rows))
        return findings.contains { $0.isRequired && !$0.isAvailable } ? 1 : 0
    }

    private static func landlock() -> Finding {
        let version = bulkhead_landlock_version()
        guard version > 0 else {
            return Finding(
                name: "Landlock", isAvailable: false, detail: String(cString: bulkhead_landlock_advice(errno)))
        }
        let note =
            version > 1
            ? ""
            : " Before Linux 5.19, a helper can't rename or link a file from one folder to another: it gets EXDEV."
        return Finding(name: "Landlock", isAvailable: true, detail: "Version \(version)." + note)
    }

    private static func namespaces() -> Finding {
        let name = "user namespaces"
        guard !bulkhead_read_choices().no_namespaces else {
            return Finding(name: name, isAvailable: false, detail: "BULKHEAD_SANDBOX turns them off.")
        }
        guard let call = bulkhead_try_namespaces() else {
            return Finding(name: name, isAvailable: true, detail: "Helpers see only their own processes and paths.")
        }
        let number = errno
        return Finding(
            name: name, isAvailable: false,
            detail:
                "\(SystemError(call: String(cString: call), number: number)). They need user.max_user_namespaces above "
                + "0, and the leave of AppArmor and of any container.")
    }

    private static func seccomp() -> Finding {
        let isAvailable = bulkhead_has_seccomp_filters()
        let advice =
            "The kernel needs CONFIG_SECCOMP_FILTER, and a container's profile must allow the seccomp call. "
            + BULKHEAD_UNIT_ADVICE
        return Finding(
            name: "seccomp", isAvailable: isAvailable, isRequired: true, detail: isAvailable ? "Filters work." : advice)
    }

    private static func manager(_ scope: UnitScope) -> Finding {
        let name = "\(scope.rawValue) manager"
        do {
            guard let version = try Manager(scope).version else {
                throw Failure("It doesn't answer. Check that D-Bus is installed and running.")
            }
            let isOld =
                scope == .system && Int(version.prefix(while: \.isNumber)) ?? .max < UnitFiles.searchesCredentialsFrom
            let note = " It doesn't search /etc/credstore, so a unit gets its credentials only if it was written here."
            return Finding(name: name, isAvailable: true, detail: "systemd \(version)." + (isOld ? note : ""))
        } catch {
            return Finding(name: name, isAvailable: false, detail: "\(error)")
        }
    }

    private static func signatures() -> Finding {
        do {
            _ = try SigningKey().publicKey()
            return Finding(name: "libsodium", isAvailable: true, detail: "Extensions and signatures can be checked.")
        } catch {
            return Finding(
                name: "libsodium", isAvailable: false, detail: "Separate extensions and signatures need it. \(error).")
        }
    }

    private static func peers() -> Finding {
        var ends = try? DescriptorPair.sockets()
        let isAvailable = ends?.numbers != nil && Socket(ends!.takeFirst()).creatorProcess != nil
        let advice = "Before Linux 6.5, a requirement on a peer's executable, unit or key refuses every peer."
        return Finding(
            name: "peer pidfds", isAvailable: isAvailable, detail: isAvailable ? "Peers can be identified." : advice)
    }

    private static func memoryController() -> Finding {
        let name = "memory controller"
        guard bulkhead_can_limit_memory(false) else {
            return Finding(
                name: name, isAvailable: false,
                detail: "No memory limit can be hard. If the kernel has cgroup_disable=memory, as a Raspberry Pi's "
                    + "does, boot with cgroup_enable=memory.")
        }
        guard CurrentProcess.user == 0 || bulkhead_can_limit_memory(true) else {
            return Finding(
                name: name, isAvailable: false,
                detail: "This user's manager lacks it. It needs cgroup v2, and Delegate=memory in user@.service.")
        }
        return Finding(
            name: name, isAvailable: true,
            detail: "A helper that gets a unit or a scope of its own has a hard memory limit.")
    }

    private static func threadLimits() -> Finding {
        let error = bulkhead_try_gate()
        let canAsk = bulkhead_can_ask_gate()
        let detail =
            switch error {
            case 0 where !canAsk:
                "kernel.yama.ptrace_scope keeps a launcher from reading the paths that a helper names. Set it to 1."
            case 0: "Helpers can set files' modes and times, and ThreadLimit and its like work."
            default:
                bulkhead_why_no_listener(error).map { String(cString: $0) }
                    ?? "Setting files' modes and times, and ThreadLimit and its like, need a seccomp listener (\(SystemError(call: "seccomp", number: error)))."
            }
        return Finding(name: "thread limits", isAvailable: error == 0 && canAsk, detail: detail)
    }

    private static func fileSystem() -> Finding {
        let name = "local file system"
        guard let system = bulkhead_troubles_landlock(".") else {
            return Finding(
                name: name, isAvailable: true, detail: "The working folder's is not one that troubles Landlock.")
        }
        return Finding(
            name: name, isAvailable: false,
            detail:
                "The working folder is on \(String(cString: system)), where Landlock can deny what it has been told "
                + "to allow. If so, move helpers and granted paths to a file system of Linux's own.")
    }

    private static func controlGroups() -> Finding {
        let isUnified = (try? FileStatus(path: "/sys/fs/cgroup/cgroup.controllers")) != nil
        let advice =
            "Only the system's manager can make a memory limit hard. Boot with systemd.unified_cgroup_hierarchy=1 for a user's."
        return Finding(
            name: "cgroup v2", isAvailable: isUnified,
            detail: isUnified ? "A user's manager can be given controllers." : advice)
    }
}
