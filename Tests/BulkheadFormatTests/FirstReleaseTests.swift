import BulkheadLaunch
import BulkheadManifest
import Foundation
import Testing

@testable import BulkheadDiscovery
@testable import BulkheadTool

/// The first release's own code wrote these files, apart from the sidecar, which is the one in its manual. NotesHelper is
/// an ELF file that holds only an embedded manifest.
@Suite struct FirstReleaseTests {
    let folder = URL(filePath: #filePath).resolvingSymlinksInPath().deletingLastPathComponent().path + "/Format1/"
    let dictionary = Permission(.readPath, "/usr/share/dict", reason: "to look words up")

    func read<Value: Decodable>(_ name: String, as type: Value.Type) throws -> Value {
        try JSONDecoder().decode(type, from: Data(contentsOf: URL(filePath: folder + name)))
    }

    @Test func anEmbeddedManifestIsReadWhole() throws {
        let helper = try Executable(folder + "NotesHelper")
        let policy = try #require(helper.points.first?.policy)
        #expect(helper.points.map(\.identifier) == ["org.example.notes.analyzer"])
        #expect(policy.sandbox == .enhanced && policy.callTimeout == .seconds(60) && policy.limits.descriptors == 64)
        #expect(helper.bindings.map(\.bundleIdentifier) == ["org.example.notes.NotesHelper"])
        #expect(helper.bindings.first?.permissions == [dictionary])
        #expect(helper.interfaces.map(\.name) == ["Analyzer", "Reader"])
        #expect(helper.interfaces.map(\.builtWithVersion) == [1, 1])
        #expect(helper.interfaces.first?.methods.first?.declaration == "wordCount(in: String, limit: Int?) -> Int")
        #expect(helper.messageTypes.map(\.name) == ["Note", "NotesError"])
        #expect(helper.messageTypes.last?.cases.first?.fields == [Field(name: "limit", type: "Int")])
    }

    @Test func theGatewaySaysThatSuchAHelperIsTooOld() throws {
        let arguments = try Arguments([folder + "NotesHelper", "--describe"], for: VarlinkCommand.help)
        let error = try #require(throws: Failure.self) { try VarlinkCommand.run(arguments) }
        #expect("\(error)".contains("too old to serve over varlink: its manifest has version 1"))
    }

    @Test func aSignedExtensionWithASidecarKeepsItsApproval() throws {
        var point = PointRecord(bundleIdentifier: "org.example.lint", name: "linter", module: "LintAPI")
        point.scope = .open
        point.policy.sandbox = .enhanced
        point.policy.permissions = [dictionary]
        let (executable, binding) = try ExtensionPackage.find(at: folder + "Extension", for: [point])
        #expect(binding.name == "Spelling" && binding.resources == ["words.resources"])
        #expect(binding.permissions == [dictionary] && binding.trackingHosts == ["metrics.example.org"])

        let package = try ExtensionPackage(executable: executable, binding: binding, point: point)
        #expect(package.signature?.identifier == "com.example.Spelling" && package.signature?.files.count == 3)
        #expect(try read("enabled.json", as: Approval.self).terms == package.terms)
        #expect(try read("disabled.json", as: Approval.self).terms == nil)
    }

    @Test func aReceiptWithNoVaultOrGroupIsRead() throws {
        let receipt = try read("Notes.user.installed", as: Receipt.self)
        #expect(receipt.format == 1 && receipt.host == "Notes" && receipt.vaults == nil)
        #expect(receipt.files.count == 2 && receipt.sockets == ["notes.socket"] && receipt.access.group == nil)
    }
}
