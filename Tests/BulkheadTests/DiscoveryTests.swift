import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadSystem
import Foundation
import Observation
import Testing

@Suite(.timeLimit(.minutes(5))) struct DiscoveryTests {
    let scratch: Scratch
    let host: String

    init() async throws {
        scratch = try Scratch()
        host = try await scratch.install("BulkheadProbeHost", as: "my bin/host")
    }

    @Test(arguments: ["my bin", "libexec/bulkhead"])
    func aHelperIsFoundUnderAnyNameWithItsResources(folder: String) async throws {
        try await scratch.install("BulkheadEnhancedHelper", as: "\(folder)/renamed é")
        let resources = "bulkhead_BulkheadEnhancedHelper.resources"
        try await scratch.install(resources, as: "\(folder)/\(resources)")
        try "Moved".write(
            toFile: "\(scratch.path)/\(folder)/\(resources)/greeting.txt", atomically: false, encoding: .utf8)
        // None of these is a helper, and none may stop the search.
        mkfifo("\(scratch.path)/\(folder)/pipe", 0o777)
        symlink("nowhere", "\(scratch.path)/\(folder)/dangling")
        symlink("renamed é", "\(scratch.path)/\(folder)/alias")
        try Data([0x7F, 0x45, 0x4C, 0x46, 2, 1]).write(to: URL(filePath: "\(scratch.path)/\(folder)/short"))
        chmod("\(scratch.path)/\(folder)/short", 0o755)
        #expect(try await runHost("enhanced", "resource", at: host) == ["Moved"])
    }

    @Test func aResourceFolderThatIsALinkOpensNothing() async throws {
        try await scratch.install("BulkheadEnhancedHelper", as: "my bin/helper")
        let link = "\(scratch.path)/my bin/bulkhead_BulkheadEnhancedHelper.resources"
        symlink(try scratch.makeFolder("private"), link)
        let results = try await runHost("enhanced", #"attempt={"list":{"_0":"\#(link)"}}"#, at: host)
        #expect(results == ["\(EACCES)"] || results == ["\(ENOENT)"])
    }

    @Test func aMissingHelperIsReportedWithWhereItWasSought() async throws {
        let line = try await runHost("enhanced", "pid", at: host)[0]
        #expect(line.hasPrefix("helperNotFound") && line.contains("my bin") && line.contains("libexec/bulkhead"))
        #expect(try await failure { try await AbsentProbeClient().processID() }.message.contains("uses BulkheadPlugin"))
    }

    @Test func severalHelpersAreListed() async throws {
        for name in ["one", "two"] { try await scratch.install("BulkheadEnhancedHelper", as: "my bin/\(name)") }
        let line = try await runHost("enhanced", "pid", at: host)[0]
        #expect(line.hasPrefix("ambiguousHelper") && line.contains("/one'") && line.contains("/two'"))
    }

    @Test func theCopiesThatAnUpgradeMakesAreNotHelpers() async throws {
        let helper = try await scratch.install("BulkheadEnhancedHelper", as: "my bin/helper")
        for name in ["helper.dpkg-new", "helper.dpkg-tmp", "helper;5f3a", ".helper.bulkhead-old", "helper~"] {
            #expect(link(helper, "\(scratch.path)/my bin/\(name)") == 0)
        }
        #expect(try await Int(runHost("enhanced", "pid", at: host)[0]) != nil)
    }

    @Test func aHelperThatAnyoneCouldHaveWrittenIsPassedOver() async throws {
        let helper = try await scratch.install("BulkheadEnhancedHelper", as: "my bin/helper")
        #expect(try await Int(runHost("enhanced", "pid", at: host)[0]) != nil)
        chmod(helper, 0o757)
        #expect(try await runHost("enhanced", "pid", at: host)[0].contains("any user can change it"))
    }

    @Test(.enabled(if: geteuid() == 0, "Only root can give a file to another user."))
    func aHelperThatBelongsToAnotherUserIsPassedOver() async throws {
        let helper = try await scratch.install("BulkheadEnhancedHelper", as: "my bin/helper")
        #expect(try await Int(runHost("enhanced", "pid", at: host)[0]) != nil)
        try #require(chown(helper, 12345, 12345) == 0)
        #expect(try await runHost("enhanced", "pid", at: host)[0].contains("belongs to another user"))
    }

    @Test func theManifestSurvivesStripping() async throws {
        let helper = try await scratch.install("BulkheadEnhancedHelper", as: "my bin/helper")
        #expect(try await Program("strip", helper, host).finish() == 0)
        #expect(try await Int(runHost("enhanced", "pid", at: host)[0]) != nil)

        let notes = try #require(try ELFFile.open(helper)?.notes()).filter { $0.owner == RecordFormat.noteOwner }
        let interfaces = try notes.compactMap { try InterfaceRecord(noteType: $0.type, contents: $0.contents) }
        #expect(interfaces.first { $0.name == "Probe" }?.errors == ["ProbeError", "ProbeError.Detail", "FileError"])
        let types = try notes.compactMap { try MessageTypeRecord(noteType: $0.type, contents: $0.contents) }
        #expect(types.first { $0.name == "Tree" }?.fields == [Field(name: "children", type: "[Tree]")])
    }

    @Test func aRecordOfALaterFormatIsNamed() {
        let error = #expect(throws: UnreadableRecord.self) { try BindingRecord(noteType: 2 << 16 | 2, contents: []) }
        #expect(error?.description.contains("format 2") == true)
    }

    @Test func aMonitorListsAPointsHelpersObservably() async throws {
        let monitor = AppExtensionPoint.Monitor()
        try await confirmation { changed in
            withObservationTracking({ #expect(monitor.identities == []) }, onChange: { changed() })
            try await monitor.addAppExtensionPoint(AppExtensionPoint(identifier: "bulkhead.xpc"))
        }
        #expect(monitor.identities.map(\.bundleIdentifier) == ["bulkhead.BulkheadXPCHelper"])
        #expect(monitor.identities.map(\.extensionPointIdentifier) == [AppExtensionPoint.xpc.id])
        try await monitor.removeAppExtensionPoint(.xpc)
        #expect(monitor.state.identities == [])
        #expect(throws: AppExtensionPoint.Error.hostMustDefineAppExtensionPoint("a.b")) {
            try AppExtensionPoint(identifier: "a.b")
        }
    }
}
