internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

extension ELFFile.Hardening {
    /// A plugin can't set a target's flags, so users copy these into Package.swift.
    static let linkerSettings: String =
        #"let hardened: [LinkerSetting] = [.unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])]"#

    static let advice: String = """
        To harden an executable, add this to Package.swift, and give its target `linkerSettings: hardened`:
          \(linkerSettings)
        Give each C target `cSettings: [.unsafeFlags(["-fstack-protector-strong"])]`.
        """

    /// Each with the name that `audit` gives its absence.
    var checks: [(name: String, title: String, isPresent: Bool)] {
        [
            ("pie", "PIE", isPositionIndependent), ("relro", "full RELRO", hasFullRELRO),
            ("stack-protector", "stack protector", hasStackProtector),
            ("executable-stack", "non-executable stack", hasNonExecutableStack),
        ]
    }

    static func warn(ofLackIn helpers: [HelperDescription]) throws {
        var isLacking = false
        var seen: Set<String> = []
        for helper in helpers where helper.policy.sandbox == .enhanced && seen.insert(helper.executable).inserted {
            let missing = try ELFFile.open(helper.executable)?.hardening().checks.filter { !$0.isPresent } ?? []
            guard !missing.isEmpty else { continue }
            isLacking = true
            CurrentProcess.warn(
                "'\(helper.name)' has EnhancedSecurity(), but was built without \(missing.map(\.title).joined(separator: ", "))."
            )
        }
        if isLacking { CurrentProcess.writeToStandardError(advice + "\n") }
    }
}
