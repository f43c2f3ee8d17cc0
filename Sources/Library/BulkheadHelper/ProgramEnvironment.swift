internal import BulkheadSystem
internal import Glibc

/// The variables that a helper's programs start with: the helper's own, and those that fit common programs to the sandbox.
enum ProgramEnvironment {
    static let javaVariable: String = "JAVA_TOOL_OPTIONS"
    private static let neutralLocale: String = "C.UTF-8"

    static func current() -> [String: String] {
        var variables = CurrentProcess.environment
        guard Inheritance.isHelper else { return variables }
        // Root's tar would try to give files to their owners in the archive, which takes a capability.
        if CurrentProcess.user == 0 { variables.merge(["TAR_OPTIONS": "--no-same-owner"]) { own, _ in own } }
        requireUnicode(in: &variables)
        var java: [String] = []
        // Java ignores TMPDIR.
        if let folder = variables["TMPDIR"], access("/tmp", W_OK) != 0 {
            java.append("'-Djava.io.tmpdir=\(folder.replacing("'", with: #"'"'"'"#))'")
        }
        // These runtimes size their heaps by the machine's memory.
        if let bytes = CurrentProcess.memoryLimitBytes {
            java += ["-XX:ErgoHeapSizeLimit=\(bytes / 2)", "-XX:InitialRAMPercentage=0.0"]
            variables.merge(["GOMEMLIMIT": "\(bytes / 2)"]) { own, _ in own }
        }
        if !java.isEmpty { variables.merge([javaVariable: java.joined(separator: " ")]) { "\($1) \($0)" } }
        return variables
    }

    /// With no locale, or with one that isn't installed, many programs take a file's name for ASCII and can't open the file.
    private static func requireUnicode(in variables: inout [String: String]) {
        for (name, value) in variables where (name == "LANG" || name.hasPrefix("LC_")) && !isInstalled(value) {
            variables[name] = neutralLocale
        }
        let deciding = ["LC_ALL", "LC_CTYPE", "LANG"].first { variables[$0]?.isEmpty == false } ?? "LANG"
        if ["", "C", "POSIX"].contains(variables[deciding] ?? "") { variables[deciding] = neutralLocale }
    }

    private static func isInstalled(_ name: String) -> Bool {
        guard !name.isEmpty, name != neutralLocale else { return true }
        return newlocale(1 << LC_CTYPE, name, nil).map(freelocale) != nil
    }
}
