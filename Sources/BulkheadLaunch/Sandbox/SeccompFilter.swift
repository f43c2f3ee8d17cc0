internal import BulkheadLinux
internal import CBulkheadSeccomp
internal import Glibc
internal import Synchronization

/// Compiles a policy to BPF with libseccomp, once for each policy.
enum SeccompFilter {
    private static let compiled: Mutex<[SystemCallPolicy: [UInt8]]> = Mutex([:])

    static func program(for policy: SystemCallPolicy) throws(SystemError) -> [UInt8] {
        try compiled.withLock { compiled throws(SystemError) in
            if let program = compiled[policy] { return program }
            let program = preamble + (try compile(policy))
            compiled[policy] = program
            return program
        }
    }

    /// Answers ENOSYS, not EPERM, for calls that are newer than the policy and for `clone3` and `openat2`, whose flags
    /// seccomp can't see. glibc then falls back on the older call; after EPERM it would fail to start a thread. These
    /// numbers are the same on every architecture.
    private static var preamble: [UInt8] {
        let (clone3, openat2, newestKnown): (UInt32, UInt32, UInt32) = (435, 437, 449)
        let (loadNumber, jumpIfEqual, jumpIfAbove, answer): (UInt16, UInt16, UInt16, UInt16) = (0x20, 0x15, 0x25, 0x06)
        let instructions: [(code: UInt16, ifTrue: UInt8, ifFalse: UInt8, operand: UInt32)] = [
            (loadNumber, 0, 0, 0),
            (jumpIfEqual, 2, 0, clone3),
            (jumpIfEqual, 1, 0, openat2),
            (jumpIfAbove, 0, 1, newestKnown),
            (answer, 0, 0, bulkhead_seccomp_fail_with(ENOSYS)),
        ]
        return instructions.withUnsafeBytes(Array.init)
    }

    private static func compile(_ policy: SystemCallPolicy) throws(SystemError) -> [UInt8] {
        guard let filter = seccomp_init(bulkhead_seccomp_fail_with(EPERM)) else {
            throw SystemError(call: "seccomp_init", number: ENOMEM)
        }
        defer { seccomp_release(filter) }
        try check(
            "seccomp_attr_set", seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, bulkhead_seccomp_fail_with(ENOSYS)))
        // A binary tree, which only affects speed.
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2)

        for rule in policy.rules {
            let number = seccomp_syscall_resolve_name(rule.name)
            guard number >= 0 else { continue }
            let comparisons = rule.conditions.map {
                scmp_arg_cmp(arg: $0.argument, op: SCMP_CMP_MASKED_EQ, datum_a: $0.mask, datum_b: $0.value)
            }
            let result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, UInt32(comparisons.count), comparisons)
            try check("seccomp_rule_add \(rule.name)", result)
        }
        let file = try Descriptor(memoryFileNamed: "bulkhead-filter")
        try check("seccomp_export_bpf", seccomp_export_bpf(filter, file.number))
        return try file.contents()
    }

    private static func check(_ call: @autoclosure () -> String, _ result: Int32) throws(SystemError) {
        if result < 0 { throw SystemError(call: call(), number: -result) }
    }
}
