import Foundation
import Testing

/// Nothing can import a plugin, so LinkedLibraries.swift in this folder is a link to the plugin's file.
@Suite struct LinkedLibraryTests {
    func isMissing(_ name: String, manifest: String = "", folders: [String] = LinkedLibraries.systemFolders) -> Bool {
        !LinkedLibraries(folders: folders).missingFiles(of: [name], manifest: manifest).isEmpty
    }

    @Test(arguments: ["seccomp", "m", "pthread", "stdc++", ":libc.so.6"])
    func anInstalledLibraryPasses(name: String) {
        #expect(!isMissing(name))
        #expect(isMissing(name + "-absent"))
    }

    @Test(arguments: [false, true])
    func eachLibraryOfAModuleMapIsFound(hasReturns: Bool) {
        let map = [
            "// link \"commented\"", "module C {", "    header \"a//b.h\" link \"png\"", "    /* link \"old\"",
            "    link \"older\" */ link \"m\"", "\tlink  \":libz.so.1\"", "    link framework \"Security\"", "}",
        ]
        let text = map.joined(separator: hasReturns ? "\r\n" : "\n")
        #expect(LinkedLibraries.names(inModuleMap: text) == ["png", "m", ":libz.so.1"])
    }

    @Test func aLibraryWithoutItsDevelopmentFilesIsMissing() throws {
        let folder = FileManager.default.temporaryDirectory.appending(path: UUID().uuidString)
        try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
        defer { try? FileManager.default.removeItem(at: folder) }
        let folders = LinkedLibraries.systemFolders + [folder.path]
        try Data().write(to: folder.appending(path: "libown.so.1"))
        #expect(isMissing("own", folders: folders))
        try Data().write(to: folder.appending(path: "libown.a"))
        #expect(!isMissing("own", folders: folders))
    }

    @Test func nothingIsSaidWhereTheFoldersAreUnknown() {
        #expect(isMissing("absent"))
        #expect(!isMissing("absent", manifest: ".unsafeFlags([\"-L/opt/lib\"])"))
        #expect(!isMissing("absent", folders: ["/etc"]))
    }
}
