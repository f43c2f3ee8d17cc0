package import BulkheadLaunch
package import BulkheadManifest
package import BulkheadSession
package import BulkheadWire

/// A helper that has been found, and may or may not be running.
public struct AppExtensionIdentity: Identifiable, Hashable, Sendable {
    private let binding: BindingRecord
    let executable: String

    package init(binding: BindingRecord, executable: String) {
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

    package func description(under policy: Policy) -> HelperDescription {
        HelperDescription(binding: binding, executable: executable, policy: policy)
    }

    /// Calls a method by its name, for a program that has no stubs and no definition of its own.
    package func call(_ header: CallHeader, body: Bytes, under policy: Policy) async throws -> CallOutcome {
        try await HelperRoute(.identity(self), policy: policy).send(OutgoingCall(header, body: body))
    }
}
