internal import BulkheadManifest
internal import CBulkheadLinux
internal import Glibc

/// The system calls that a confined helper may make. Any other fails, and none kills. Names that an architecture lacks
/// are skipped.
struct SystemCallPolicy: Hashable {
    /// Holds when an argument, under a mask, has a value.
    struct Condition {
        var argument: UInt32
        var mask: UInt64
        var value: UInt64

        /// The kernel reads only the lower half of an `int` argument.
        static func int(_ argument: UInt32, is value: some BinaryInteger) -> Condition {
            Condition(argument: argument, mask: 0xFFFF_FFFF, value: UInt64(UInt32(truncatingIfNeeded: value)))
        }

        static func flags(_ argument: UInt32, _ mask: Int32, are value: Int32) -> Condition {
            Condition(argument: argument, mask: UInt64(UInt32(bitPattern: mask)), value: UInt64(value))
        }
    }

    /// Allows a call when all of the conditions hold.
    struct Rule {
        var name: String
        var conditions: [Condition] = []
    }

    var level: SandboxLevel
    /// Whether Landlock keeps signals inside the sandbox.
    var signalsAreScoped: Bool

    var rules: [Rule] { Self.common + (level == .enhanced ? Self.enhanced : standard) }

    private static func allow(_ names: String) -> [Rule] {
        names.split(whereSeparator: \.isWhitespace).map { Rule(name: String($0)) }
    }

    private static func allow(_ names: String, if conditions: Condition...) -> [Rule] {
        allow(names).map { Rule(name: $0.name, conditions: conditions) }
    }

    private static func allow(_ name: String, argument: UInt32, in values: [Int]) -> [Rule] {
        values.map { Rule(name: name, conditions: [.int(argument, is: $0)]) }
    }

    private static let ownProcess: UInt32 = bulkhead_placeholder_pid.rawValue
    private static let newNamespaces: Int32 = 0x7E02_0000
    private static let newThread: Int32 = 0x0001_0000

    private static var common: [Rule] {
        // Memory, apart from making it executable.
        var rules = allow("brk munmap mremap madvise mincore msync mlock munlock membarrier get_mempolicy")
        // Threads and waiting.
        rules += allow(
            """
            futex futex_waitv set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity
            sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min getpriority getcpu
            exit exit_group restart_syscall pause nanosleep clock_nanosleep poll ppoll select pselect6
            epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2
            """)
        // Clocks, timers and its own signal handling.
        rules += allow(
            """
            clock_gettime clock_getres gettimeofday time times alarm getitimer setitimer timer_create timer_settime
            timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime timerfd_gettime
            rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
            signalfd signalfd4
            """)
        // Facts about itself and the machine.
        rules += allow(
            """
            getpid gettid getppid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups getrusage
            getrlimit setrlimit getcwd umask uname sysinfo getrandom
            """)
        // Descriptors that it already has.
        rules += allow(
            """
            read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup dup2
            dup3 pipe pipe2 fstat fstatfs getdents getdents64 ftruncate fallocate fsync fdatasync fadvise64 flock
            sendfile splice copy_file_range fchdir sendto sendmsg recvfrom recvmsg shutdown getsockopt getsockname
            getpeername
            """)
        // Paths. Landlock decides these, except that it lets any path be looked up. Calls that change a file's mode,
        // owner, times or attributes, and `truncate`, are absent because Landlock doesn't cover them.
        rules += allow(
            """
            stat lstat newfstatat statx statfs access faccessat faccessat2 readlink readlinkat chdir creat mkdir
            mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat mknod mknodat
            """)
        // Before version 3, Landlock lets O_TRUNC empty a file that is opened only for reading.
        for (name, flags) in [("open", UInt32(1)), ("openat", 2)] {
            rules += allow(name, if: .flags(flags, O_TRUNC, are: 0))
            rules += [O_WRONLY, O_RDWR].flatMap { allow(name, if: .flags(flags, O_ACCMODE, are: $0)) }
        }
        // A stream pair reaches only itself, whereas a datagram socket can send to any name.
        rules += allow("socketpair", if: .int(0, is: AF_UNIX), .flags(1, 0xF, are: Int32(SOCK_STREAM.rawValue)))
        // Duplicating, flags, locks, pipe size and seals. Not F_SETOWN, leases or notices, which signal or stall others.
        rules += allow("fcntl", argument: 1, in: [0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030, 1032, 1033, 1034])
        // TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX and FIOCLEX. Nothing that types into a terminal.
        rules += allow("ioctl", argument: 1, in: [0x5401, 0x802C_542A, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451])
        // Reading its dumpable, seccomp, capability and no_new_privs state, and naming its threads and mappings.
        rules += allow("prctl", argument: 0, in: [3, 15, 16, 21, 23, 39, 0x5356_4D41])
        // These take a process ID, and 0 means the caller.
        rules += allow("prlimit64 sched_setaffinity", if: .int(0, is: 0))
        return rules
    }

    private static var enhanced: [Rule] {
        var rules = allow("clone", if: .flags(0, newNamespaces | newThread, are: newThread))
        // Executable memory is only ever a private, read-only mapping of a file. It can write no file, nor make a memfd.
        rules += allow("mmap mprotect", if: .flags(2, PROT_EXEC, are: 0))
        rules += allow("mmap", if: .flags(2, PROT_WRITE, are: 0), .flags(3, MAP_ANONYMOUS | MAP_SHARED, are: 0))
        // Landlock has to let the helper and the loader be executed, so a key limits that to the launch itself.
        rules += allow(
            "execve", if: .int(3, is: bulkhead_placeholder_key0.rawValue),
            .int(4, is: bulkhead_placeholder_key1.rawValue), .int(5, is: bulkhead_placeholder_key2.rawValue))
        return rules + signalsToItself
    }

    private var standard: [Rule] {
        // Without setsid and setpgid, its programs stay in the process group that ends with it.
        var rules = Self.allow("fork vfork execve execveat wait4 waitid getpgid getsid mmap mprotect memfd_create")
        rules += Self.allow("clone", if: .flags(0, Self.newNamespaces, are: 0))
        // Shells and posix_spawn set their IDs to what they already are. With no capabilities, nothing else succeeds.
        rules += Self.allow("setuid setgid setreuid setregid setresuid setresgid capget")
        return rules + (signalsAreScoped ? Self.allow("kill tkill tgkill") : Self.signalsToItself)
    }

    /// `abort()` and `raise()` need these.
    private static var signalsToItself: [Rule] { allow("kill tgkill", if: .int(0, is: ownProcess)) }
}
