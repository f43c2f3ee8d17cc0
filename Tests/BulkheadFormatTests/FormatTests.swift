import BulkheadLaunch
import BulkheadManifest
import BulkheadSystem
import BulkheadTrust
import BulkheadVaultVerifier
import Foundation
import Testing

@testable import BulkheadDiscovery
@testable import BulkheadHost
@testable import BulkheadTool

/// What users have stored must open in every later version, so these files and values never change. The files were made
/// from the manual's description, and signed with `openssl`.
@Suite struct FormatTests {
    let folder = URL(filePath: #filePath).deletingLastPathComponent().path + "/Format1/"

    func read<Value: Decodable>(_ name: String, as type: Value.Type) throws -> Value {
        try JSONDecoder().decode(type, from: Data(contentsOf: URL(filePath: folder + name)))
    }

    func files(from name: String) throws -> [FileDigest] {
        let file = try Descriptor(reading: folder + name)
        return [try FileDigest(name: FileDigest.executable, of: file, status: file.status())]
    }

    @Test func aSignatureVerifies() throws {
        let signature = try #require(try Signature.beside(folder + "program"))
        #expect(signature.identifier == "org.example.program")
        try signature.check(files(from: "program"))
        #expect(throws: TrustError.self) { try signature.check(files(from: "approval.json")) }
    }

    @Test func anApprovalHasTheTermsThatWouldBeAgreedToday() throws {
        var plain = Permission(.fetchHost, "example.org", reason: "")
        plain.allowsPlainHTTP = true
        let terms = Approval.Terms(
            contents: try files(from: "program").digest(), sandbox: .enhanced,
            permissions: [.init(Permission(.readPath, "/usr/share/dict", reason: "")), .init(plain)],
            collects: ["diagnostics"], trackingHosts: ["example.org"])
        #expect(try read("approval.json", as: Approval.self).terms == terms)
    }

    @Test func aReceiptIsReadWhole() throws {
        let receipt = try read("Notes.system.installed", as: Receipt.self)
        #expect(receipt.format == 1 && receipt.host == "Notes" && receipt.vaults == ["notes"])
        #expect(receipt.files.count == 2 && receipt.sockets == ["notes.socket"])
        #expect(receipt.access.users == ["daemon"] && receipt.access.group == "staff")
    }

    /// Its challenge was another verifier's, which is found only after its signature, app and request have passed.
    @Test(arguments: [("request", AssertionVerifier.Rejection.unknownChallenge), ("other", .otherRequest)])
    func anAssertionIsSignedByItsEnrolledKey(request: String, rejection: AssertionVerifier.Rejection) throws {
        let assertion = try read("assertion.json", as: Assertion.self)
        var enrolment = try read("enrolment.json", as: AssertionVerifier.Enrolment.self)
        #expect(enrolment == .init(publicKey: enrolment.publicKey, counter: 6))
        #expect(throws: rejection) {
            try AssertionVerifier(appIdentifier: "org.example.app")
                .verify(assertion, of: Data(request.utf8), by: &enrolment)
        }
    }

    @Test func aRejectionIsExplainedToAPerson() {
        let rejection: any Error = AssertionVerifier.Rejection.otherRequest
        #expect(rejection.localizedDescription == "The assertion is for another request.")
        #expect((VaultError(.locked, "It is locked.") as any Error).localizedDescription == "It is locked.")
    }

    /// A host refuses a unit with another hash. So a new field of a policy must be optional, and nil by default.
    @Test func aPolicyHasTheHashThatInstalledUnitsCarry() {
        var policy = Policy()
        #expect(policy.confinementHash == "c348fc4915c6f320")
        (policy.sandbox, policy.lifecycle, policy.pool) = (.enhanced, .pool, Pool())
        (policy.permissions, policy.resources.memoryBytes) = ([Permission(.readPath, "/a", reason: "b")], 1 << 30)
        #expect(policy.confinementHash == "563d24f38c03079a")
    }
}
