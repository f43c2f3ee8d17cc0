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
        ])
    func itHasTheAccessThatWasHanded(point: AppExtensionPoint, use: (flags: Int32, script: String, result: String))
        async throws
    {
        _ = try await WorkshopClient(at: point).shell(#"cd "${1%/*}"; "# + use.script, file(use.flags))
        #expect(try contents == use.result)
        #expect(try FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int == 0o600)
    }

    @Test func aFileThatItMayOpenIsNotCopied() async throws {
        #expect(try await WorkshopClient(at: .free).shell(#"test -L "$1""#, file(O_RDWR)).status == 0)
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
