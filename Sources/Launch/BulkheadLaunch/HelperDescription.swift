package import BulkheadManifest
package import BulkheadSystem

/// All that a launcher needs to know.
package struct HelperDescription: Hashable, Sendable {
    package var binding: BindingRecord
    /// An absolute path with no links in it.
    package var executable: String
    /// From the host's definition of the point. The helper can only have narrowed it.
    package var policy: Policy
    /// What the host has asked for at run time, which applies where it is stricter than the policy or the unit.
    package var tighterLimits: Resources = Resources()
    package var chosenPaths: [ChosenPath] = []
    /// For an extension that was installed separately, and not with its host.
    package var isSeparate: Bool = false
    /// For a stock helper that each app has one of, the app that it serves. Each app has units and folders of its own.
    package var tenant: String?
    /// The key that it has been verified against.
    package var signingKey: String?
    /// If its files have been verified, what each was then, by its path. Nothing else may be run in their place.
    package var verifiedFiles: [String: FileStatus] = [:]

    package init(binding: BindingRecord, executable: String, policy: Policy) {
        self.binding = binding
        self.executable = executable
        self.policy = policy
    }

    /// For messages and logs. An extension could call itself anything, whereas its identifier has been checked.
    package var name: String { isSeparate ? binding.bundleIdentifier : binding.name.printableLine }
    package var resources: Resources { policy.resources.intersection(tighterLimits) }

    /// What every launcher tells the helper's runtime.
    package var handover: [(name: String, value: String)] {
        // With no path to read, no modules and no resources, there is nothing that it could load later.
        let hasAllItsCode =
            policy.sandbox == .enhanced && !policy.allows(.readPath) && !policy.allows(.loadableModules)
            && binding.resources.isEmpty
        let sockets = policy.sandbox == .unconfined ? [] : policy.subjects(of: .unixSocket)
        return [(Handover.limitsVariable, policy.limits.description)]
            + (sockets.isEmpty ? [] : [(Handover.socketsVariable, sockets.joined(separator: "\n"))])
            + (hasAllItsCode ? [(Handover.noNewCodeVariable, "1")] : [])
    }

    /// Below the folder of all helpers' state. Another vendor can claim an extension's identifier, but not its key.
    package var stateName: String {
        let vendor = isSeparate ? "+" + (signingKey.map { String($0.suffix(32)) } ?? "unsigned") : ""
        return "bulkhead/\(binding.point)/\((tenant ?? binding.bundleIdentifier).asIdentifier)\(vendor)"
    }

    /// Below the folder for what lasts until a logout.
    var runtimeName: String { "bulkhead-run" + stateName.dropFirst("bulkhead".count) }

    private static let warned: Lock<Set<String>> = Lock([])

    /// `text` completes "The helper …".
    package func warnOnce(_ text: String) {
        guard Self.warned.withLock({ $0.insert("\(executable) \(text)").inserted }) else { return }
        CurrentProcess.warn("The helper '\(name)' \(text)")
    }

    /// Throws if a file that was verified has changed since.
    func requireUnchanged(_ path: String, status: FileStatus?) throws(BulkheadError) {
        guard let verified = verifiedFiles[path], status != verified else { return }
        throw BulkheadError(
            code: .invalidExtension, message: "'\(path.printable)' changed after it was verified, so it was not used.")
    }

    /// The helper names these itself, so a name can't lead anywhere but to a resource folder beside it. Swift
    /// Build calls the same folder `.bundle`, and a plugin can't tell which build system is running it.
    package var resourceFolders: [String] {
        binding.resources.filter { $0.hasSuffix(".resources") && !$0.utf8.contains { $0 == 0x2F || $0 == 0 } }
            .flatMap { [$0, $0.dropLast("resources".count) + "bundle"] }
            .map { "\(Files.parent(of: executable))/\($0)" }
    }
}
