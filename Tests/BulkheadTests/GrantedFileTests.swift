import Foundation
import Testing

/// A granted path that comes to lead to another file. Tests/EndToEnd/systemd/grants.sh has the same under systemd.
///
/// The old file's mode closes it to the helper, which has no capabilities. So only a new one can be read.
@Suite(.timeLimit(.minutes(5))) struct GrantedFileTests {
    struct Change: CustomTestStringConvertible {
        let testDescription: String
        let before: String
        let change: String
        var path: String = "granted"
    }

    static let changes: [Change] = [
        Change(testDescription: "saved by rename", before: "mv old granted", change: "mv new granted"),
        Change(testDescription: "moved aside", before: "mv old granted", change: "mv granted old; cp new granted"),
        Change(testDescription: "made later", before: "true", change: "mv new granted"),
        Change(testDescription: "a link's file replaced", before: "ln -s old granted", change: "mv new old"),
        Change(testDescription: "a link turned", before: "ln -s old granted", change: "ln -sf new granted"),
        Change(
            testDescription: "a folder on the way replaced", before: "mkdir a; mv old a/f; ln -s a/f granted",
            change: "mv a b; mkdir a; mv new a/f"),
        Change(
            testDescription: "a folder made again", before: "mkdir granted; mv old granted/f",
            change: "rm -rf granted; mkdir granted; mv new granted/f", path: "granted/f"),
    ]

    /// The pause has the change come after the host has begun to watch, where without it the change comes before.
    @Test(arguments: changes, [("", "true"), ("", "sleep 0.3"), ("no-namespaces", "sleep 0.3")])
    func theNewFileIsRead(change: Change, variant: (choices: String, pause: String)) async throws {
        let home = try Scratch()
        func read(_ name: String) -> String { #"attempt={"read":{"_0":"\#(home.path)/\#(name)"}}"# }
        let lines = try await runHost(
            "enhanced", "shell=cd && touch old new neighbour && chmod 0 old && \(change.before)", read(change.path),
            "shell=cd && \(variant.pause) && \(change.change)", "await-read=\(home.path)/\(change.path)",
            read("neighbour"), environment: ["HOME": home.path, "BULKHEAD_SANDBOX": variant.choices])
        try #require(lines.count == 3, "\(lines)")
        #expect(lines[1] == "readable")
        #expect(Set([lines[0], lines[2]]).isSubset(of: ["\(ENOENT)", "\(EACCES)"]), "\(lines)")
    }

    @Test func otherChangesLeaveTheHelperRunning() async throws {
        let home = try Scratch()
        let lines = try await runHost(
            "enhanced", "shell=cd && touch granted", "pid",
            "shell=cd && sleep 0.3 && echo more >>granted && chmod 600 granted && touch a && mv a b && sleep 0.3",
            "pid", environment: ["HOME": home.path])
        #expect(lines.count == 2 && lines[0] == lines[1])
    }
}
