import Bulkhead
import BulkheadWorkshopAPI
import Foundation
import Testing

/// `SharedFile.withPath(named:)`, in real helpers.
@Suite(.timeLimit(.minutes(5))) struct FilePathTests {
    let scratch: Scratch
    let path: String

    init() throws {
        scratch = try Scratch()
        path = scratch.path + "/file"
        try "0123456789".write(toFile: path, atomically: false, encoding: .utf8)
        chmod(path, 0o600)
    }

    var contents: String { get throws { try String(contentsOfFile: path, encoding: .utf8) } }

    func file(_ flags: Int32) throws -> SharedFile {
        let descriptor = open(path, flags | O_CLOEXEC)
        defer { close(descriptor) }
        return try SharedFile(duplicating: descriptor)
    }

    @Test(arguments: [
        ("Résumé 2.docx", "Résumé 2.docx"), ("../../etc/passwd", ".._.._etc_passwd"), ("", "file"), ("..", "file"),
        ("-rf", "_-rf"), ("a\0b\n%d[page=1].png", "a_b__d_page_1_.png"),
        (String(repeating: "é", count: 500) + ".mp4", String(repeating: "é", count: 98) + ".mp4"),
    ])
    func aStrangersNameIsOnlyAName(name: String, expected: String) async throws {
        let outcome = try await WorkshopClient().shell(
            #"printf %s "${1##*/}"; tail -c 2 "$1""#, files: [file(O_RDONLY)], name: name)
        #expect(outcome == Outcome(expected + "89"))
    }

    @Test(
        arguments: [AppExtensionPoint.workshop, .free],
        [
            (O_RDONLY, #"chmod 666 "$1"; echo x >"$1""#, "0123456789"),
            (O_WRONLY, #"printf ab >"$1""#, "ab"),
            (O_WRONLY, #"cat "$1" >seen; cat seen seen >"$1"; printf x >>"$1""#, "x"),
            (O_WRONLY, "true", "0123456789"),
            (O_WRONLY | O_APPEND, #"printf ab >"$1""#, "0123456789ab"),
            (O_RDWR, #"printf ab | dd of="$1" bs=1 seek=4 conv=notrunc"#, "0123ab6789"),
            (O_RDWR, #"printf ab >"$1.new"; mv "$1.new" "$1""#, "ab"),
            (O_RDWR, #"rm "$1""#, "0123456789"),
            (O_RDWR | O_APPEND, #"printf ab >>"$1""#, "0123456789ab"),
            (O_RDWR | O_APPEND, #"printf 012x >"$1""#, "012x"),
            (O_RDWR, #"sed -i.bak s/x/y/ "$1""#, "0123456789"),
            (O_RDWR, #"truncate -s 3 "$1""#, "012"),
            (O_RDWR, #": >"$1"; touch log"#, ""),
        ])
    func itHasTheAccessThatWasHanded(point: AppExtensionPoint, use: (flags: Int32, script: String, result: String))
        async throws
    {
        _ = try await WorkshopClient(at: point).shell(#"cd "${1%/*}"; "# + use.script, file(use.flags))
        #expect(try contents == use.result)
        #expect(try FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int == 0o600)
    }

    @Test func aTerminalIsWrittenAndNotRead() async throws {
        var (near, far): (Int32, Int32) = (-1, -1)
        try #require(openpty(&near, &far, nil, nil, nil) == 0)
        defer { _ = (close(near), close(far)) }
        _ = try await WorkshopClient().shell(#"printf ab >"$1""#, SharedFile(duplicating: far))
        var bytes = [UInt8](repeating: 0, count: 8)
        #expect(read(near, &bytes, 8) == 2 && bytes.starts(with: "ab".utf8))
    }

    @Test func aShorterFileLeavesNoOffsetBeyondItsEnd() async throws {
        let handed = try file(O_RDWR)
        _ = handed.withDescriptor { lseek($0, 0, SEEK_END) }
        _ = try await WorkshopClient().shell(#"printf ab >"$1""#, handed)
        _ = handed.withDescriptor { write($0, "c", 1) }
        #expect(try contents == "abc")
    }

    /// The helper's closure throws when a program prints too much.
    @Test(arguments: [AppExtensionPoint.workshop, .free], [O_RDWR, O_WRONLY, O_WRONLY | O_APPEND])
    func aFailureLeavesTheOriginal(point: AppExtensionPoint, flags: Int32) async throws {
        let error = try await failure {
            try await WorkshopClient(at: point).shell(#"echo half >"$1"; yes"#, file(flags))
        }
        #expect(error.message.contains("outputLimitBytes"))
        #expect(try contents == "0123456789")
    }

    enum Interruption: CaseIterable { case cancellation, deadline, kill }

    @Test(arguments: Interruption.allCases)
    func anInterruptionLeavesTheOriginal(_ interruption: Interruption) async throws {
        let (workshop, handed, sign) = (WorkshopClient(at: .free), try file(O_RDWR), scratch.path + "/sign")
        let helper = try await workshop.processID()
        let call = Task {
            try await workshop.with(timeout: .seconds(interruption == .deadline ? 3 : 300))
                .shell(#"echo half >"$1"; ln -s "$1" \#(sign); sleep 600"#, handed)
        }
        if interruption != .deadline { try await eventually { FileManager.default.fileExists(atPath: sign) } }
        if interruption == .cancellation { call.cancel() }
        if interruption == .kill { kill(helper, SIGKILL) }
        await #expect(throws: (any Error).self) { try await call.value }
        try await eventually { interruption == .kill || !FileManager.default.fileExists(atPath: sign) }
        #expect(try contents == "0123456789")
    }

    @Test(arguments: [false, true], [false, true])
    func aClosureThatIgnoresCancellationWritesNothing(isAsync: Bool, isCancelled: Bool) async throws {
        let handed = try file(O_RDWR)
        @Sendable func edit(_ path: String) throws {
            try "new".write(toFile: path, atomically: false, encoding: .utf8)
            if isCancelled { withUnsafeCurrentTask { $0?.cancel() } }
        }
        let task = Task {
            guard isAsync else { return try { try handed.withPath(named: "a", edit) }() }
            try await handed.withPath(named: "a") { path in
                await Task.yield()
                try edit(path)
            }
        }
        #expect(await ((try? task.value) == nil) == isCancelled)
        #expect(try contents == (isCancelled ? "0123456789" : "new"))
    }

    @Test(arguments: [AppExtensionPoint.workshop, .free], [O_WRONLY | O_TRUNC, O_WRONLY | O_TRUNC | O_APPEND])
    func callsThatShareAnOutputKeepAllThatEachWrote(point: AppExtensionPoint, flags: Int32) async throws {
        let (workshop, output) = (WorkshopClient(at: point), try file(flags))
        _ = output.withDescriptor { write($0, "<", 1) }
        for word in ["one", "two"] { _ = try await workshop.shell(#"printf \#(word) >"$1""#, output) }
        _ = output.withDescriptor { write($0, ">\n", 2) }
        #expect(try contents == "<onetwo>\n")

        let calls = (1...6).map { digit in
            Task { try await workshop.shell(#"{ head -c 300000 /dev/zero | tr '\0' \#(digit); echo; } >"$1""#, output) }
        }
        for call in calls { _ = try await call.value }
        let lines = try Data(contentsOf: URL(filePath: path)).split(separator: 0x0A).dropFirst()
        #expect(Set(lines) == Set((1...6).map { Data(repeating: 0x30 + $0, count: 300_000) }))
    }

    @Test func aFileIsWrittenOnlyFromItsFirstChange() async throws {
        let original = Data((0..<200_000).map { UInt8(truncatingIfNeeded: $0 % 251) })
        try original.write(to: URL(filePath: path))
        try FileManager.default.setAttributes([.modificationDate: Date(timeIntervalSince1970: 1)], ofItemAtPath: path)
        _ = try await WorkshopClient().shell(#"touch "$1""#, file(O_RDWR))
        let date = try FileManager.default.attributesOfItem(atPath: path)[.modificationDate] as? Date
        #expect(date?.timeIntervalSince1970 == 1)

        _ = try await WorkshopClient().shell(#"printf ab | dd of="$1" bs=1 seek=150001 conv=notrunc"#, file(O_RDWR))
        #expect(try Data(contentsOf: URL(filePath: path)) == original[..<150_001] + "ab".utf8 + original[150_003...])
    }

    @Test func aWriteInTheMiddleKeepsWhatFollows() async throws {
        let output = try file(O_WRONLY)
        _ = output.withDescriptor { lseek($0, 4, SEEK_SET) }
        _ = try await WorkshopClient().shell(#"printf ab >"$1""#, output)
        #expect(try contents == "0123ab6789")
    }

    @Test(arguments: [O_WRONLY, O_RDWR], ["", #"rm "$1""#])
    func anUntouchedOutputWithFilesBesideItIsAnError(flags: Int32, more: String) async throws {
        let (workshop, script) = (WorkshopClient(), #"cd "${1%/*}"; echo a >o-0.png; echo b >o-1.png; "#)
        let error = try await failure { try await workshop.shell(script + more, files: [file(flags)], name: "o.png") }
        #expect(error.message.contains("Nothing was written to 'o.png', but 'o-0.png', 'o-1.png' appeared beside it"))
        #expect(try contents == "0123456789")

        _ = try await workshop.shell(script, files: [file(O_RDONLY)], name: "o.png")
        _ = try await workshop.shell(script + "cp o-1.png o.png", files: [file(flags)], name: "o.png")
        #expect(try contents == "b\n")
    }

    @Test func aWriteThatWouldPassTheFileSizeLimitChangesNothing() async throws {
        truncate(path, (16 << 20) - 4)
        let (workshop, log) = (WorkshopClient(at: .rationed), try file(O_WRONLY | O_APPEND))
        let error = try await failure { try await workshop.shell(#"printf 12345 >"$1""#, log) }
        #expect(error.code == .remote && error.message.contains("FileSizeLimit"))
        _ = try await workshop.shell(#"printf abcd >"$1""#, log)
        #expect(try Data(contentsOf: URL(filePath: path)).suffix(5) == Data("\0abcd".utf8))
    }

    @Test func aFileThatItMayReadIsNotCopied() async throws {
        #expect(try await WorkshopClient().shell(#"test -L "$1""#, SharedFile(reading: "/etc/passwd")).status == 0)
    }

    @Test func pipesGetPathsToo() async throws {
        let (input, output) = (try SharedFile.pipe(), try SharedFile.pipe())
        _ = input.writing.withDescriptor { write($0, "piped", 5) }
        input.writing.close()
        _ = try await WorkshopClient().shell(#"tail -c 3 "$1" >"$2""#, input.reading, output.writing)
        #expect(output.reading.withDescriptor { FileHandle(fileDescriptor: $0).availableData } == Data("ped".utf8))
    }

    @Test func nothingIsLeftAndNoOffsetMoves() async throws {
        let (workshop, input) = (WorkshopClient(), try file(O_RDONLY))
        _ = input.withDescriptor { lseek($0, 4, SEEK_SET) }
        #expect(try await workshop.shell(#"cat "$1"; mkdir -m 0 "$1.closed""#, input).output == "0123456789")
        #expect(input.withDescriptor { lseek($0, 0, SEEK_CUR) } == 4)
        #expect(try await workshop.shell("ls -A") == Outcome(""))
    }

    @Test func aCopyThatIsOverTheFileSizeLimitIsAnError() async throws {
        let workshop = WorkshopClient(at: .rationed)
        #expect(try await workshop.shell("true", file(O_RDONLY)).status == 0)
        truncate(path, 17 << 20)
        let error = try await failure { try await workshop.shell("true", file(O_RDONLY)) }
        #expect(error.code == .remote && error.message.contains("FileSizeLimit"))
    }

    @Test func enhancedSecurityNeedsATemporaryFolder() async throws {
        let (input, copy) = (try file(O_RDONLY), scratch.path + "/copy")
        let error = try await failure { try await WorkshopClient(at: .bare).copy(input, to: SharedFile(writing: copy)) }
        #expect(error.message.contains("Add TemporaryFolder(reason:)"))
        try await WorkshopClient(at: .equipped).copy(input, to: SharedFile(writing: copy))
        #expect(try String(contentsOfFile: copy, encoding: .utf8) == "0123456789")
    }
}
