import BulkheadLaunch
import BulkheadManifest
import Foundation
import Testing

private struct Run {
    let status: Int32
    let output: String
    let errors: String

    init(_ words: String..., environment: [String: String] = [:]) async throws {
        try await self.init(words, environment: environment)
    }

    init(_ words: [String], environment: [String: String] = [:]) async throws {
        let program = try Program([products.appending(path: "bulkhead").path] + words, environment: environment)
        status = try await program.finish()
        (output, errors) = (program.lines.joined(separator: "\n"), program.errors)
    }

    var json: Any {
        get throws { try JSONSerialization.jsonObject(with: Data(output.utf8), options: .fragmentsAllowed) }
    }
    /// The lines of the block that `explain` ends with, up to their reasons.
    var advice: [String] { errors.matches(of: #/\n {4}(\w+\(.*)reason: /#).map { String($0.1) } }
    var compact: String { output.filter { !$0.isWhitespace } }
}

private let helper = "BulkheadEnhancedHelper"

/// All that needs no manager. Tests/EndToEnd/systemd has the rest.
@Suite(.timeLimit(.minutes(5))) struct ToolTests {
    @Test(arguments: [
        "", "new", "inspect", "call", "explain", "list", "install", "uninstall", "units", "bundle", "doctor", "manual",
        "completion",
    ])
    func helpHasExamples(command: String) async throws {
        let run = try await Run(command.isEmpty ? ["--help"] : [command, "--help"])
        #expect(run.status == 0 && run.errors == "" && run.output.contains("Examples:\n"))
    }

    @Test func version() async throws {
        #expect(try await Run("--version").output.wholeMatch(of: /bulkhead \d+\.\d+\.\d+/) != nil)
    }

    @Test(
        arguments: [
            (["frobnicate"], 2, "is not a command"),
            (["completion", "csh"], 2, "The shells are bash, zsh and fish"),
            (["inspect"], 2, "Usage: bulkhead inspect"),
            (["inspect", "--yaml", helper], 2, "'--yaml' is not an option"),
            (["install", helper], 2, "either --user or --system"),
            (["units", "--user", helper], 2, "--output is required"),
            (
                ["units", "--user", "--allow-user", "a", "--output", "/nowhere", "BulkheadProbeHost"], 2,
                "Only a --system unit"
            ),
            (
                ["units", "--system", "--allow-user", "a\nb", "--output", "/nowhere", "BulkheadProbeHost"], 2,
                "not the name of a user"
            ),
            (["new", "9 lives"], 2, "can't name a package"),
            (["new", "/usr"], 1, "already exists"),
            (["inspect", "Missing"], 1, "swift build"),
            (["inspect", "/etc/passwd"], 1, "not a 64-bit ELF"),
            (["inspect", "/bin/sh"], 1, "neither defines nor serves"),
            (["bundle", helper, "--output", "/nowhere"], 1, "is a helper. Name its host"),
            (["call", helper, "nope"], 2, "count(of: String) -> Int"),
            (["call", helper, "count", "{"], 2, "not valid JSON"),
            (["call", helper, "count", "{}"], 2, "'of' is missing"),
            (["call", helper, "count", #"{"of": 1}"#], 2, "'of' must be a string"),
            (["call", helper, "count", #"{"of": "a", "x": 1}"#], 2, "no parameter 'x'"),
            (["call", helper, "fail", #"["other"]"#], 2, "one of the cases declared, nested, undeclared"),
            (["call", helper, "echo", #"{"tree": {"children": [], "chidlren": []}}"#], 2, "no field 'chidlren'"),
            (["call", helper, "count", #"{"of": "a", "of": "b"}"#], 2, "the key 'of' is given twice"),
            (["call", "BulkheadProbeHost", "processID"], 2, "Several of the host's points"),
            (["call", helper, "fail", #"["declared"]"#], 1, #"threw ProbeError: {"refused":{"reason":"asked to"}}"#),
            (["call", helper, "end", #"[{"exit": {"_0": 4}}]"#], 1, "exited with status 4"),
            (["call", "--timeout", "0.2", helper, "wait", #"["suspending", "a", "never"]"#], 1, "timed out"),
        ] as [([String], Int32, String)])
    func mistakesAreExplainedOnStandardError(words: [String], status: Int32, reason: String) async throws {
        let run = try await Run(words)
        #expect(run.status == status && run.output == "" && run.errors.contains(reason), "\(run.errors)")
    }

    @Test(arguments: [
        (["resource"], #""Hellofromaresource\n""#),
        (["count", #"{"of": "a"}"#], "0"),
        (["increment(_:)", #"["a"]"#], "null"),
        (["increment", #"{"name": "a"}"#], "null"),
        (["echo", #"["AAEC"]"#], #""AAEC""#),
        (["echo", #"{"tree": {"children": [{"children": []}]}}"#], #"{"children":[{"children":[]}]}"#),
        (["attempt", #"[{"openSocket": {"family": 2}}]"#], "\(EPERM)"),
    ])
    func callPrintsTheReply(words: [String], reply: String) async throws {
        let run = try await Run(["call", helper] + words)
        #expect(run.status == 0 && run.compact == reply, "\(run.errors)")
    }

    @Test(arguments: [
        (#"printf "[\"$2\"]" | "$0" call "$1" count -"#, "a string is not UTF-8, at byte 2"),
        (#""$0" call "$1" count "$(printf "[\"$2\"]")""#, "Argument 4 is not UTF-8"),
    ])
    func textThatIsNotUTF8IsRefused(script: String, reason: String) async throws {
        let tool = products.appending(path: "bulkhead").path
        let (good, bad) = (
            try Program("/bin/sh", "-c", script, tool, helper, #"\303\251"#),
            try Program("/bin/sh", "-c", script, tool, helper, #"\351"#)
        )
        #expect(try await good.finish() == 0 && good.lines == ["0"], "\(good.errors)")
        #expect(try await bad.finish() == 2 && bad.errors.contains(reason), "\(bad.errors)")
    }

    @Test func inspectShowsThePolicyAndTheInterface() async throws {
        let text = try await Run("inspect", helper).output
        for part in [
            "bulkhead.enhanced", "EnhancedSecurity", "/etc/passwd (to test", "echo(_ data: Data) -> Data", "60 s",
        ] {
            #expect(text.contains(part))
        }
        #expect(!text.contains("bulkhead.tight"))
        let manifest = try #require(try await Run("inspect", "--json", helper).json as? [String: Any])
        #expect((manifest["serves"] as? [[String: Any]])?.first?["point"] as? String == "bulkhead.enhanced")
    }

    @Test func listShowsPointsWithAndWithoutHelpers() async throws {
        let text = try await Run("list", "BulkheadProbeHost").output
        #expect(
            text.contains(/bulkhead.enhanced +BulkheadEnhancedHelper +direct +ready/)
                && text.contains(/bulkhead.absent .*no helper/))
        #expect(
            (try await Run("list", "--json").json as? [[String: Any]])?.contains {
                $0["identifier"] as? String == "bulkhead.xpc"
            } == true)
    }

    @Test func doctorFindsTheSandbox() async throws {
        let run = try await Run("doctor")
        #expect(run.status == 0 && run.output.contains(/ok +Landlock/) && run.output.contains(/ok +seccomp/))
    }

    @Test func explainNamesWhatWasDenied() async throws {
        let steps = [
            #"{"read":{"_0":"/etc/group"}}"#, #"{"read":{"_0":"/etc/passwd"}}"#, #"{"openSocket":{"family":2}}"#,
            #"{"runProgram":{}}"#,
        ]
        let run = try await Run(["explain", "BulkheadProbeHost", "enhanced"] + steps.map { "attempt=" + $0 })
        #expect(run.status == 0 && run.output.hasSuffix("\n0\n\(EPERM)\n\(EPERM)"))
        #expect(run.errors.contains(#"BulkheadEnhancedHelper was denied reading "/etc/group"."#))
        #expect(run.errors.contains("denied a network socket") && run.errors.contains("denied starting a process"))
        #expect(run.advice == ["Network(", #"ReadPath("/etc/group", "#], "\(run.errors)")
        #expect(!run.errors.contains("/etc/passwd"))
        #expect(
            try await Run("explain", "BulkheadProbeHost", "enhanced", "pid").errors
                == "bulkhead: No helper was denied anything.\n")
    }

    @Test func explainSuggestsAFolderForManyOfItsFiles() async throws {
        let scratch = try Scratch()
        let folder = scratch.path + "/fonts"
        try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: false)
        let paths = (1...6).map { "\(folder)/\($0)" }
        for path in paths { try Data().write(to: URL(filePath: path)) }
        let steps = paths.map { #"attempt={"read":{"_0":"\#($0)"}}"# }
        let run = try await Run(["explain", "BulkheadProbeHost", "enhanced"] + steps)
        #expect(run.advice == [#"ReadPath("\#(folder)", "#])
    }

    @Test(arguments: ["", "no-namespaces"])
    func explainAdvisesOnlyWhatWouldHelp(sandbox: String) async throws {
        let scratch = try Scratch()
        let (file, folder) = (scratch.path + "/a \"file\"", try scratch.makeFolder("folder"))
        try Data([1]).write(to: URL(filePath: file))
        func advice(_ words: String...) async throws -> [String] {
            try await Run(["explain", "BulkheadWorkshopHost"] + words, environment: ["BULKHEAD_SANDBOX": sandbox])
                .advice
        }
        let useless = """
            exec 10<"$1"; cat /dev/fd/10 /dev/fd/11 /proc/1/environ /etc/passwd /no/such; test -w "$1"
            echo >/usr/new; echo >/tmp/new; ls / /root
            """
        #expect(try await advice("workshop", "sh", useless, "r:" + file) == [])
        #expect(
            try await advice("workshop", "sh", "cat '\(file)'; echo >\(folder)/new")
                == ["ReadPath(\(file.debugDescription), ", #"WritePath("\#(folder)", "#])
        #expect(try await advice("workshop", "sh", "python3 -c 'import os; os.access(\"\(file)\", 4)'; exit 1") == [])
        let lookUp = "import socket; socket.gethostbyname(\"name.invalid\")"
        #expect(try await advice("workshop", "sh", "python3 -c '\(lookUp)'") == ["Network("])
        #expect(try await advice("workshop", "sh", "python3 -c 'try: \(lookUp)\nexcept OSError: pass'; exit 1") == [])
        chmod(file, 0o755)
        #expect(
            try await advice("workshop", "sh", "test -r '\(file)' && cat '\(file)'").allSatisfy {
                $0.hasPrefix("ReadPath")
            })
        #expect(try await advice("bare", "modes") == ["TemporaryFolder("])
        #expect(try await advice("equipped", "copy", file, folder + "/copy") == [])
        #expect(try await advice("bare", "time", "Asia/Tokyo") == [])
        let library = try await scratch.install("BulkheadLesserKernel", as: "folder/module.so")
        #expect(try await advice("workshop", "sh", library) == [#"ProgramFolder("\#(folder)", "#])
        #expect(try await advice("bare", "load", library) == [#"LoadableModules("\#(library)", "#])
    }

    @Test func explainDoesNotShareOneClientsPathsWithAll() async throws {
        let scratch = try Scratch()
        let (data, models, other) = (
            try scratch.makeFolder("data/a"), try scratch.makeFolder("data/b"), try scratch.makeFolder("other")
        )
        for name in ["words", "journal", "theirs"] { try Data([1]).write(to: URL(filePath: "\(data)/\(name)")) }
        let script = "echo >>\(data)/words; echo >\(data)/journal-wal; cat \(data)/theirs; echo >\(other)/new"
        let run = try await Run(
            "explain", "BulkheadWorkshopHost", "tenants", "chosen", data + "/words", data + "/journal", models, script)
        #expect(run.advice == [#"WritePath("\#(other)", "#])
        #expect(
            run.errors.contains("`writable: true`") && run.errors.contains("a ChosenFolder of its own"), "\(run.errors)"
        )
    }

    @Test func callTakesFilesBuffersAndStreams() async throws {
        let scratch = try Scratch()
        let (input, output) = (scratch.path + "/input", scratch.path + "/output")
        try Data([0x0F]).write(to: URL(filePath: input))
        func call(_ method: String, _ arguments: String, to helper: String = "BulkheadWorkHelper") async throws -> Run {
            try await Run("call", helper, method, arguments)
        }
        let copy = #"["\#(input)", {"write": "\#(output)"}]"#
        #expect(try await call("copy", copy, to: "BulkheadWorkshopHelper").status == 0)
        let mistaken = #"["\#(input).missing", {"write": "\#(output)"}]"#
        #expect(try await call("copy", mistaken, to: "BulkheadWorkshopHelper").errors.contains("No such file"))
        #expect(try Data(contentsOf: URL(filePath: output)) == Data([0x0F]))

        #expect(try await call("inverted", #"["Dw=="]"#).output == #""8A==""#)
        #expect(try await call("inverted", #"[{"read": "\#(input)"}]"#).output == #""8A==""#)
        #expect(try await call("sum", "[[1, 2, 3], 9]").output == "6")
        #expect(try await call("numbers", "[3, null]").output == "1\n2\n3")
        #expect(try await call("zipped", #"[[1], ["a"]]"#).compact.contains(#"[[1,"a"]]"#))
        let failing = try await call("numbers", #"[1, {"declared": {}}]"#)
        #expect(failing.status == 1 && failing.output == "1" && failing.errors.contains("refused"), "\(failing.errors)")
    }

    @Test func aTraceHasNoValues() async throws {
        let run = try await Run("call", helper, "count", #"["secret"]"#, environment: ["BULKHEAD_TRACE": "1"])
        #expect(
            run.errors.wholeMatch(of: /bulkhead: called count\(of:\) request=10B reply=4B time=\d+us outcome=ok\n/)
                != nil, "\(run.errors)")
    }

    @Test func aLauncherThatCannotBeUsedIsAnError() async throws {
        #expect(
            try await runHost("enhanced", "pid", environment: ["BULKHEAD_LAUNCH": "docker"])[0].contains(
                "Set it to 'direct' or 'systemd'"))
        #expect(
            try await runHost("enhanced", "pid", environment: ["BULKHEAD_LAUNCH": "systemd"])[0].hasPrefix(
                "launchFailed"))
    }

    @Test func aBundleHasAllButTheSystemsLibraries() async throws {
        let scratch = try Scratch()
        let run = try await Run("bundle", "BulkheadProbeHost", "--output", "\(scratch.path)/first", "--json")
        let report = try #require(try run.json as? [String: Any])
        let files = try #require(report["files"] as? [String])
        #expect(
            files.contains("libswiftCore.so") && files.contains("bulkhead_\(helper).resources/greeting.txt")
                && !files.contains("libc.so.6"))
        #expect(
            (report["systemLibraries"] as? [[String: String]])?.contains { $0["name"] == "libseccomp.so.2" } == true)
        let said = try await Run("bundle", "BulkheadProbeHost", "--output", "\(scratch.path)/first").output
        #expect(said.contains(/apt-get install .*libseccomp2|libseccomp.so.2/) && said.contains("  /etc/passwd"))
        try FileManager.default.moveItem(atPath: "\(scratch.path)/first", toPath: "\(scratch.path)/moved")
        let environment = ["LD_LIBRARY_PATH": "\(scratch.path)/moved"]
        #expect(
            try await runHost(
                "enhanced", "resource", at: "\(scratch.path)/moved/BulkheadProbeHost", environment: environment) == [
                    "Hello from a resource"
                ])
    }

    @Test(
        .enabled(
            if: FileManager.default.fileExists(atPath: "/var/lib/dpkg/info/python3.list"), "It needs Debian's Python"))
    func aBundleNeedsItsScriptsInterpreter() async throws {
        let scratch = try Scratch()
        let python = URL(filePath: "/usr/bin/python3").resolvingSymlinksInPath()
        let script = scratch.path + "/job"
        try Data("#!\(python.path) -Iu\n".utf8).write(to: URL(filePath: script))
        try Data(#"{"point": "org.example.a.b", "bundleIdentifier": "org.example.job"}"#.utf8)
            .write(to: URL(filePath: script + ".bulkhead.json"))
        let words = ["bundle", script, "--output", scratch.path + "/bundle"]
        let said = try await Run(words)
        #expect(said.output.split(whereSeparator: \.isWhitespace).contains(python.lastPathComponent[...]), "\(said)")
        let report = try await Run(words + ["--json"]).json as? [String: Any]
        #expect(
            report?["interpreters"] as? [[String: String]] == [
                ["name": python.path, "package": python.lastPathComponent]
            ])
    }

    @Test func stagingNamesTheInstalledPathsAndCanBeUndone() async throws {
        let scratch = try Scratch()
        let options = ["--system", "--root", scratch.path, "--prefix", "/opt/my app", "BulkheadProbeHost"]
        #expect(try await Run(["install", "--no-libraries"] + options).status == 0)
        let files = try FileManager.default.subpathsOfDirectory(atPath: scratch.path)
        #expect(
            files.contains("opt/my app/libexec/bulkhead/bulkhead-supervisor") && !files.contains { $0.hasSuffix(".so") }
        )
        let unit = try String(
            contentsOfFile: "\(scratch.path)/etc/systemd/system/bulkhead.enhanced.\(helper)@.service", encoding: .utf8)
        #expect(
            unit.contains(#"ExecStart=:"/opt/my app/libexec/bulkhead/bulkhead-supervisor""#)
                && !unit.contains(scratch.path))
        #expect(try await Run(["uninstall"] + options).status == 0)
        #expect(
            try FileManager.default.subpathsOfDirectory(atPath: scratch.path).filter { $0.contains("bulkhead") } == [])
    }

    @Test(arguments: ["/a\"b", "/a'b", "/a\\b", "/a\nExecStart=/bin/sh", "/a:b"])
    func aPrefixThatAUnitCannotHoldIsRefused(prefix: String) async throws {
        let scratch = try Scratch()
        let run = try await Run(
            "units", "--system", "--prefix", prefix, "--output", "\(scratch.path)/units", "BulkheadProbeHost")
        #expect(run.status == 1 && run.errors.contains("systemd can't use the path"))
        #expect(try FileManager.default.contentsOfDirectory(atPath: scratch.path) == [])
    }

    @Test(arguments: [
        (249, "LoadCredential=token:%E/credstore/token\nSetCredential=token:"), (251, "LoadCredential=token\n"),
    ])
    func aSystemUnitNamesACredentialAsItsSystemdNeeds(version: Int, lines: String) throws {
        var policy = Policy()
        policy.permissions = [Permission(.credential, "token", reason: "r")]
        let binding = BindingRecord(point: "a.b", bundleIdentifier: "a.c", name: "H", resources: [])
        var files = UnitFiles(
            for: HelperDescription(binding: binding, executable: "/e", policy: policy), scope: .system,
            placement: .init(supervisor: "/s", loaders: [], libraries: []), access: .init(users: [], group: nil))
        files.systemdVersion = version
        #expect(try files.render()[1].text.contains(lines))
    }

    @Test func usersTextStaysTextInAUnit() throws {
        var policy = Policy()
        policy.permissions = [Permission(.readPath, "~/a \"b\"\n%h $X\\", reason: "r")]
        let binding = BindingRecord(point: "a.b", bundleIdentifier: "a.c", name: "Bad\nUser=root %n\\", resources: [])
        let files = try UnitFiles(
            for: HelperDescription(binding: binding, executable: "/e", policy: policy), scope: .user,
            placement: .init(supervisor: "/s", loaders: [], libraries: []), access: .init(users: [], group: nil)
        ).render()
        #expect(files[0].name.wholeMatch(of: /a\.b\.Bad-User-root--n--[0-9a-f]{16}\.socket/) != nil)
        #expect(files[1].text.contains("\nDescription=Bad User=root %%n/, a helper for a.b\n"))
        #expect(files[1].text.contains(#"--read "%h/a \"b\"\x0a%%h $X\\""#))
    }
}
