internal import CBulkheadLinux

/// The kernel mechanisms that confine a helper.
///
/// A launcher uses every layer that the machine offers.
public struct SandboxLayers: OptionSet, Hashable, Sendable, CustomStringConvertible {
    /// A bit for each layer.
    public let rawValue: Int

    /// Creates a set of layers from their bits.
    public init(rawValue: Int) { self.rawValue = rawValue }

    /// A seccomp filter lets the helper make only listed system calls, and the helper has no privileges.
    ///
    /// Every confined helper has this layer.
    public static let seccomp: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_seccomp)
    /// Landlock lets the helper open only granted files, and stops it from inspecting other processes.
    public static let landlock: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_landlock)
    /// Namespaces hide other processes and files from the helper.
    ///
    /// A system unit has systemd's namespaces in place of these.
    public static let namespaces: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_namespaces)
    /// A cgroup limits the total memory of the helper and of the programs that it runs.
    public static let cgroup: SandboxLayers = SandboxLayers(rawValue: bulkhead_layer_cgroup)

    /// The names of the layers, such as `seccomp, landlock`, or `none` for an empty set.
    public var description: String {
        let names: [(SandboxLayers, String)] = [
            (.seccomp, "seccomp"), (.landlock, "landlock"), (.namespaces, "namespaces"), (.cgroup, "cgroup"),
        ]
        return isEmpty ? "none" : names.filter { contains($0.0) }.map(\.1).joined(separator: ", ")
    }
}
