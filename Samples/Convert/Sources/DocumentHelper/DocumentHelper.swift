import Bulkhead
import ConvertAPI
import FoundationEssentials

/// Runs LibreOffice. Its profile and its results go in the working directory, which is this helper's temporary folder.
@main
struct DocumentHelper: DocumentConverterExtension {
    /// It exits with this once it has made a new profile.
    private static let wantsRestart: Int32 = 81

    func convert(_ input: SharedFile, named name: String, to output: SharedFile) async throws {
        let display = ProgressDisplayClient.current
        try await input.withPath(named: name) { document in
            try await display.show(percent: 10)
            let program = Self.office(["--headless", "--convert-to", "pdf", "--outdir", "results", document])
            var result = try await Self.run(program, telling: display)
            if result.status == Self.wantsRestart { result = try await Self.run(program, telling: display) }
            try result.checked()
        }
        // It chooses the file's name itself, and its status is 0 even if it has made none.
        guard let result = try? FileManager.default.contentsOfDirectory(atPath: "results").first else {
            throw ConversionFailure("LibreOffice can't read it")
        }
        try output.withPath(named: "document.pdf") { path in
            try FileManager.default.removeItem(atPath: path)
            try FileManager.default.moveItem(atPath: "results/" + result, toPath: path)
        }
    }

    /// Plain `soffice` would do where a helper has its own /tmp and its user has a name. This works everywhere.
    private static func office(_ arguments: [String]) -> HelperProgram {
        let program = URL(filePath: "/usr/bin/soffice").resolvingSymlinksInPath().path + ".bin"
        let profile = URL.temporaryDirectory.appending(path: "profile")
        return HelperProgram(
            program, arguments: ["-env:UserInstallation=\(profile)", "-env:OSL_SOCKET_PATH=."] + arguments)
    }

    private static func run(_ program: HelperProgram, telling display: ProgressDisplayClient) async throws
        -> HelperProgram.Result
    {
        try await program.run(readingLines: { line in
            // It says this once it has read the document.
            if line.hasPrefix("convert ") { try await display.show(percent: 70) }
        })
    }
}
