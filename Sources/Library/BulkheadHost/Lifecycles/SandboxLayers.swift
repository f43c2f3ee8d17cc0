internal import CBulkheadLinux

/// The kernel's means by which a helper is confined. A launcher uses all that the machine offers.
public struct SandboxLayers: OptionSet, Hashable, Sendable, CustomStringConvertible {
    /// A bit for each layer.
    public let rawValue: Int

    /// The layers with these bits.
    public init(rawValue: Int) { self.rawValue = rawValue }

    /// It can make only the listed system calls, and has no privilege. Every confined helper has this.
    public static let seccomp: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_seccomp)
    /// It can open only the files that it is granted, and can't look into other processes.
    public static let landlock: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_landlock)
    /// Other processes and files don't exist for it. A system unit has systemd's namespaces in place of these.
    public static let namespaces: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_namespaces)
    /// A control group holds all of its memory, and that of the programs that it runs, to a limit.
    public static let cgroup: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_cgroup)

    /// Their names, as in `seccomp, landlock`, or `none`.
    public var description: String {
        let names: [(SandboxLayers, String)] = [
            (.seccomp, "seccomp"), (.landlock, "landlock"), (.namespaces, "namespaces"), (.cgroup, "cgroup"),
        ]
        return isEmpty ? "none" : names.filter { contains($0.0) }.map(\.1).joined(separator: ", ")
    }
}
