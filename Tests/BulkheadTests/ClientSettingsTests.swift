import Bulkhead
import BulkheadWorkshopAPI
import Foundation
import Testing

@testable import BulkheadHost

/// Tests/EndToEnd/programs.test has the same under each launcher.
@Suite(.timeLimit(.minutes(5)), .serialized) struct ClientSettingsTests {
    let scratch = try! Scratch()

    private func helper(at point: AppExtensionPoint) -> AppExtensionIdentity {
        privateHelper(for: point, executable: "BulkheadWorkshopHelper")
    }

    @discardableResult
    private func write(_ text: String, to name: String) throws -> String {
        try Data(text.utf8).write(to: URL(filePath: "\(scratch.path)/\(name)"), options: .atomic)
        return "\(scratch.path)/\(name)"
    }

    private func running(_ identity: AppExtensionIdentity) -> Int {
        AppExtensionPoint.tenants.helpers.running.count { $0.identity == identity }
    }

    @Test(arguments: [AppExtensionPoint.tenants, .configured])
    func aClientGetsItsOwnPathsAndNoOthers(point: AppExtensionPoint) async throws {
        let models = try scratch.makeFolder("a model's folder")
        let (mine, theirs) = (try write("mine ", to: "mine"), try write("theirs ", to: "theirs"))
        try write("weights", to: "a model's folder/file")
        let plain = helper(at: point)
        let first = WorkshopClient(
            at: point, try plain.granting(file: mine, as: "words").granting(folder: models, as: "models"))
        let second = WorkshopClient(
            at: point, try plain.granting(file: mine, as: "words").granting(file: theirs, as: "words"))
        let script =
            #"exec 2>/dev/null; cat \#(mine) \#(theirs) "\#(models)/file"; echo >>\#(mine); echo >"\#(models)/new""#
        #expect(try await first.shell(script).output == "mine weights")
        #expect(try await second.shell(script).output == "theirs ")
        #expect(try await WorkshopClient(at: point, plain).shell(script).output == "")
        #expect(try String(contentsOfFile: mine, encoding: .utf8) == "mine " && access(models + "/new", F_OK) != 0)
        #expect(try await first.perform(.chosen, with: "models") == models)
        #expect(try await second.perform(.chosen, with: "models") == "none")
        #expect(try await first.perform(.chosen, with: "") == "none")
    }

    @Test func theDefinitionIsTheMostThatAnyoneGets() async throws {
        let (identity, file) = (helper(at: .tenants), try write("", to: "file"))
        _ = try identity.granting(file: file, as: "journal", writable: true).tighteningLimits(openFiles: 512)
        for (grant, code, words): (() throws -> AppExtensionIdentity, BulkheadError.Code, String) in [
            ({ try identity.granting(file: file, as: "other") }, .permissionDenied, #"ChosenFile("other", reason:)"#),
            ({ try identity.granting(file: file, as: "words", writable: true) }, .permissionDenied, "writable: true"),
            ({ try identity.granting(file: file, as: "") }, .permissionDenied, "ChosenFile"),
            ({ try identity.granting(folder: scratch.path, as: "words") }, .permissionDenied, "ChosenFolder"),
            ({ try identity.granting(file: scratch.path, as: "words") }, .systemFailure, "Is a directory"),
            ({ try identity.granting(file: file + "x", as: "words") }, .systemFailure, "No such file"),
            ({ try identity.tighteningLimits(openFiles: 513) }, .misuse, "from 32 to 512"),
            (
                { try identity.tighteningLimits(openFiles: 64).tighteningLimits(openFiles: 65) }, .misuse,
                "from 32 to 64"
            ),
            ({ try helper(at: .communal).tighteningLimits(openFiles: 64) }, .misuse, "shared"),
        ] {
            let error = try await failure(grant)
            #expect(error.code == code && error.message.contains(words), "\(error)")
        }
    }

    @Test(arguments: [AppExtensionPoint.tenants, .configured])
    func aClientsLimitsAreItsOwn(point: AppExtensionPoint) async throws {
        let plain = helper(at: point)
        let tight = try plain.tighteningLimits(memoryMebibytes: 200).tighteningLimits(cpuSeconds: 70, openFiles: 100)
        let script = "echo $(ulimit -d) $(ulimit -t) $(ulimit -n)"
        #expect(try await WorkshopClient(at: point, tight).shell(script).output == "204800 70 100\n")
        #expect(try await WorkshopClient(at: point, plain).shell("ulimit -t").output == "unlimited\n")
    }

    @Test func aHelperCannotChooseAnothersSettings() async throws {
        let error = try await failure {
            try await WorkshopClient(at: .communal, helper(at: .communal)).perform(.tighten, with: "")
        }
        #expect(error.message.contains("its host starts that one"))
    }

    @Test func clientsWithSettingsKeepTheirSparesAndShareATemplate() async throws {
        let identity = try helper(at: .tenants).granting(file: write("a", to: "words"), as: "words").tighteningLimits(
            openFiles: 99)
        let before = AppExtensionPoint.tenants.helpers.statistics.templates
        var client: WorkshopClient? = WorkshopClient(at: .tenants, identity)
        try await client!.startHelper()
        try await eventually { running(identity) >= 2 }
        for _ in 1...5 { #expect(try await client!.shell("cat $BULKHEAD_CHOSEN_PATH_words").output == "a") }
        try await eventually { running(identity) == 2 }
        client = nil
        try await eventually("the spares to end with their client") { running(identity) == 0 }

        let launches = AppExtensionPoint.tenants.helpers.statistics.launches
        client = WorkshopClient(at: .tenants, identity)
        _ = try await client!.processID()
        try await eventually { running(identity) == 0 }
        #expect(AppExtensionPoint.tenants.helpers.statistics.launches == launches + 1, "one call earns no spare")
        #expect(AppExtensionPoint.tenants.helpers.statistics.templates == before + 1)
    }

    @Test func aFolderForEachInputLeavesFewTemplates() async throws {
        let plain = helper(at: .tenants)
        for number in 1...14 {
            let folder = try scratch.makeFolder("\(number)")
            let identity = try plain.granting(folder: folder)
            #expect(try await WorkshopClient(at: .tenants, identity).perform(.chosen, with: "") == folder)
            try await eventually { running(identity) == 0 }
        }
        let registry = HelperRegistry.of(point: AppExtensionPoint.tenants.id)
        #expect(registry.templates.count { $0.idleSince != .never } <= 9)
    }

    @Test func aNewFolderAtTheSamePathGetsANewTemplate() async throws {
        let plain = helper(at: .tenants)
        for text in ["one", "two"] {
            let folder = try scratch.makeFolder("upload")
            try write(text, to: "upload/file")
            #expect(
                try await WorkshopClient(at: .tenants, plain.granting(folder: folder)).shell("cat \(folder)/file")
                    .output == text)
            try FileManager.default.moveItem(atPath: folder, toPath: folder + text)
        }
    }

    @Test(arguments: [AppExtensionPoint.tenants, .configured])
    func aChosenFileThatIsSavedAgainReachesTheHelper(point: AppExtensionPoint) async throws {
        let path = try write("old", to: "words")
        let client = WorkshopClient(at: point, try helper(at: point).granting(file: path, as: "words"))
        for _ in 1...3 { #expect(try await client.shell("cat \(path)").output == "old") }
        try write("new", to: "words")
        try await eventually { try await client.shell("cat \(path)").output == "new" }
    }
}
