internal import BulkheadLaunch
internal import BulkheadManifest

/// A helper that has been found, and may or may not be running.
public struct AppExtensionIdentity: Identifiable, Hashable, Sendable {
    private let binding: BindingRecord
    let executable: String

    init(binding: BindingRecord, executable: String) {
        self.binding = binding
        self.executable = executable
    }

    /// Unique among helpers: the path of its executable.
    public var id: String { executable }
    /// The point that it serves.
    public var extensionPointIdentifier: String { binding.point }
    /// Its package's bundle identifier, a dot and its target's name.
    public var bundleIdentifier: String { binding.bundleIdentifier }
    /// Its target's name.
    public var localizedName: String { binding.name }

    func description(under policy: Policy) -> HelperDescription {
        HelperDescription(name: binding.name, executable: executable, resources: binding.resources, policy: policy)
    }
}
