import BulkheadLaunch
import BulkheadManifest
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

@testable import BulkheadDiscovery
@testable import BulkheadHost

/// What is verified is what is run, even if the files change in between.
@Suite(.timeLimit(.minutes(5))) struct VerifiedLaunchTests {
    enum Change: CaseIterable {
        case none, replaced, rewritten
    }

    @Test func aLibraryThatOnlyStartsInASystemFolderIsNotTheSystems() {
        #expect(SharedLibraries.isSystem("/usr/lib/x86_64-linux-gnu/sub/x.so"))
        #expect(!SharedLibraries.isSystem("/usr/lib/x86_64-linux-gnu/../../../home/x.so"))
    }

    @Test(arguments: [SandboxLevel.enhanced, .unconfined], Change.allCases)
    func aFileThatChangesAfterVerificationIsNotUsed(level: SandboxLevel, change: Change) async throws {
        let scratch = try Scratch()
        let path = try await scratch.install("BulkheadPluginHelper", as: "helper")
        var policy = Policy()
        policy.sandbox = level
        var helper = HelperDescription(
            binding: BindingRecord(point: "a.b", bundleIdentifier: "c", name: "C", resources: []), executable: path,
            policy: policy)
        try helper.verify()
        switch change {
        case .none: break
        case .replaced: rename(try await scratch.install("BulkheadPluginHelper", as: "other"), path)
        case .rewritten: #expect(try await Program("/bin/sh", "-c", #"echo >>"$0""#, path).finish() == 0)
        }
        func launch() throws -> LaunchedProcess {
            let sockets = try DescriptorPair.sockets()
            defer { extendLifetime(sockets) }
            return try Launcher.direct.launch(
                helper, with: LaunchInputs(socket: sockets.numbers.second), loop: EventLoop.shared())
        }
        guard change == .none else { return #expect(try await failure(launch).code == .invalidExtension) }
        #expect(await (try launch()).ending.value().status != .unknown)
    }
}
