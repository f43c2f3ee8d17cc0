internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLinux

/// What a helper that was built with AddressSanitizer or ThreadSanitizer gets beyond its definition.
///
/// The runtime reserves terabytes, so there is no memory limit. It runs llvm-symbolizer for a report, so there are the
/// default level's system calls, and that program's files. All other files, and the network, stay as they were.
struct Sanitizing {
    static let warning: String =
        "was built with a sanitizer, so its SANDBOX IS LOOSER than its definition says: it has no memory limit, and it "
        + "can start processes and make code. Don't ship this build, or give it input from strangers."

    private static let symbolizerName: String = "llvm-symbolizer"

    private let symbolizer: String?
    let rules: [FilePolicy.Rule]

    /// Any executable can claim a sanitizer, so that is never enough. The host must have one too, or its operator have
    /// asked for this, and the helper must be the host's own.
    init?(for helper: HelperDescription, libraryPath: String?) throws(SystemError) {
        guard !helper.isSeparate, bulkhead_is_sanitized() || bulkhead_read_choices().allow_sanitizers,
            try ELFFile.open(helper.executable)?.claimsSanitizer() == true
        else { return nil }
        symbolizer = try Self.findSymbolizer()
        guard let symbolizer else {
            rules = []
            return
        }
        let needs = try SharedLibraries(of: symbolizer, libraryPath: libraryPath)
        rules =
            ([symbolizer] + needs.loaders).map { FilePolicy.Rule(path: $0, access: .run) }
            + needs.libraries.map { FilePolicy.Rule(path: $0, access: .read_files) }
    }

    /// The toolchain's comes before the PATH's, where a toolchain manager may have left only a proxy.
    private static func findSymbolizer() throws(SystemError) -> String? {
        let runtime = try SharedLibraries(of: CurrentProcess.executablePath(), libraryPath: nil).libraries.first {
            Files.name(of: $0) == "libswiftCore.so"
        }
        let folders =
            (runtime.map { [Files.parent(of: $0) + "/../../../bin"] } ?? [])
            + (CurrentProcess.environmentValue("PATH") ?? "").split(separator: ":").map(String.init)
        let named = CurrentProcess.environmentValue("ASAN_SYMBOLIZER_PATH").map { [$0] } ?? []
        return (named + folders.map { "\($0)/\(symbolizerName)" }).lazy.compactMap { try? Files.resolve($0) }
            .first { Files.name(of: $0).hasPrefix(symbolizerName) }
    }

    /// For `bulkhead_plan`. The host's options come last, and so override these.
    var settings: [String] {
        let symbolizing = symbolizer.map { "external_symbolizer_path='\($0)'" } ?? "symbolize=0"
        // The leak checker needs ptrace. The legend would crowd the summary out of the error that the host gets.
        let options = ["ASAN_OPTIONS": ["detect_leaks=0", "print_legend=0"], "TSAN_OPTIONS": []].map { name, own in
            let hosts = CurrentProcess.environmentValue(name).map { [$0] } ?? []
            return name + "=" + ([symbolizing] + own + hosts).joined(separator: ":")
        }
        return options + [Handover.noNewCodeVariable]
    }
}
