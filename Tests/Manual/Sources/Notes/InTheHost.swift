import Bulkhead
import Foundation
import NotesAPI

func call(text: String) async throws {
    let count = try await AnalyzerClient().wordCount(in: text)
    print(count)
}

func startEarly() async throws {
    let client = AnalyzerClient()
    async let started: Void = client.startHelper()
    let text = try String(contentsOfFile: "notes.txt", encoding: .utf8)
    try await started
    print(try await client.wordCount(in: text))
}

func read(_ file: SharedFile) async throws {
    let document = try await ReaderClient().open(file) { print("\($0 * 100)%") }
    let text = try await document.text(ofPage: 1)
    print(text)
}

func useApplesAPI() async throws {
    let monitor = try await AppExtensionPoint.Monitor(appExtensionPoint: .shouter)
    let process = try await AppExtensionProcess(configuration: .init(appExtensionIdentity: monitor.identities[0]))
    let session = try process.makeXPCSession()
    try session.activate()
    let reply: String = try session.sendSync("hello")
    print(reply)
}

struct FrontDesk: Office {
    func userName() -> String { "you" }
}

func offerCallbacks() -> any Work {
    let work = WorkClient(host: FrontDesk())
    return work
}

func configure() throws -> any Speller {
    let identity = try AppExtensionPoint.speller.identity
        .granting(file: "/srv/acme/words.txt", as: "words")
        .tighteningLimits(memoryMebibytes: 128, cpuSeconds: 5)
    let speller = SpellerClient(identity)
    return speller
}

func lint(project: String) async throws {
    let monitor = try await AppExtensionPoint.Monitor(appExtensionPoint: .linter)
    for identity in monitor.identities {
        let linter = LinterClient(try identity.granting(folder: project))
        print(try await linter.findings(in: "README.md"))
    }
}

func convert(_ input: String, into output: String, with converter: any Converter) async throws {
    try await converter.convert(SharedFile(reading: input), into: SharedFile(writing: output))
}

func requireIdentity() throws -> (XPCListener, XPCSession) {
    let listener = try XPCListener(service: "org.example.notes", requirement: .isFromSameTeam()) {
        $0.reject(reason: "It is closed.")
    }
    let session = try XPCSession(machService: "org.example.notes", requirement: .isSystemUnit("notes.service"))
    return (listener, session)
}

func tune(log: (String) -> Void) async throws {
    let helpers = AppExtensionPoint.analyzer.helpers
    try helpers.setPoolSize(8)
    try helpers.tightenLimits(memoryMebibytes: 256, cpuSeconds: 5)

    for await event in helpers.events() {
        if case .exited(let helper, let reason, _) = event { log("\(helper.identity.localizedName): \(reason)") }
    }

    for helper in AppExtensionPoint.analyzer.helpers.running {
        print(await helper.sandboxLayers)
    }
}

func play(video: SharedFile, show: (Frame) -> Void) async throws {
    for try await frame in try await PlayerClient().frames(of: video) { show(frame) }
}

func countWords(in text: String) throws {
    let count = try AnalyzerClient().blocking { try await $0.wordCount(in: text) }
    print(count)
}
