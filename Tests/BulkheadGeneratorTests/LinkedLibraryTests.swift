import BulkheadGenerator
import Foundation
import Testing

@Suite struct LinkedLibraryTests {
    func report(
        _ map: String, manifest: String = "", source: Plan.Link.Source = .moduleMap(path: "/map"),
        folders: [String] = LinkedLibraries.systemFolders
    ) -> [String] {
        let files = ["/map": map, "/Package.swift": manifest]
        return LinkedLibraries(folders: folders)
            .problems(in: [Plan.Link(manifest: "/Package.swift", source: source)]) { Array(files[$0]!.utf8) }
            .map { String($0.description.prefix { $0 != ";" }) }
    }

    @Test(arguments: ["seccomp", "m", "pthread", "stdc++", ":libc.so.6"])
    func anInstalledLibraryPasses(name: String) {
        #expect(report("module C { link \"\(name)\" }") == [])
    }

    @Test(arguments: ["\n", "\r\n"])
    func eachMissingLibraryIsNamedAtItsLine(newline: String) {
        let map = [
            "// link \"commented\"", "module C {", "    header \"a//b.h\" link \"absent\"", "    /* link \"old\"",
            "    link \"older\" */ link \"m\"", "\tlink  \":libgone.so.1\"", "    link framework \"Security\"", "}",
        ]
        #expect(
            report(map.joined(separator: newline)) == [
                "/map:3:21: warning: libabsent.so is not installed", "/map:6:2: warning: libgone.so.1 is not installed",
            ])
    }

    @Test func aLinkerSettingIsNamedInTheManifest() {
        let manifest = "let settings = [\n    .linkedLibrary(\"absent\")]"
        #expect(
            report("", manifest: manifest, source: .setting(library: "absent")) == [
                "/Package.swift:2:6: warning: libabsent.so is not installed"
            ])
        #expect(report("", manifest: manifest, source: .setting(library: "m")) == [])
    }

    @Test func aLibraryWithoutItsDevelopmentFilesIsMissing() throws {
        let folder = FileManager.default.temporaryDirectory.appending(path: UUID().uuidString)
        try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
        defer { try? FileManager.default.removeItem(at: folder) }
        let folders = LinkedLibraries.systemFolders + [folder.path]
        try Data().write(to: folder.appending(path: "libown.so.1"))
        #expect(report("link \"own\"", folders: folders) == ["/map:1:1: warning: libown.so is not installed"])
        try Data().write(to: folder.appending(path: "libown.a"))
        #expect(report("link \"own\"", folders: folders) == [])
    }

    @Test func nothingIsSaidWhereTheFoldersAreUnknown() {
        #expect(report("link \"absent\"").count == 1)
        #expect(report("link \"absent\"", manifest: ".unsafeFlags([\"-L/opt/lib\"])") == [])
        #expect(report("link \"absent\"", folders: ["/etc"]) == [])
    }
}
