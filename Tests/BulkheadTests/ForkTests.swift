import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadSystem
import Foundation
import Testing

@testable import BulkheadHost

@Suite(.timeLimit(.minutes(5))) struct ForkTests {
    private func helpers(of identity: AppExtensionIdentity, at point: AppExtensionPoint) -> [Int32] {
        point.helpers.running.filter { $0.identity == identity }.compactMap(\.processID)
    }

    /// The fork's ID as the host counts, and its template's.
    private func processes(of identity: AppExtensionIdentity, at point: AppExtensionPoint) throws -> (Int32, Int32) {
        let fork = try #require(helpers(of: identity, at: point).last)
        return (fork, Int32(ownStatus("PPid", of: "\(fork)")))
    }

    private func work(
        settingUpAs name: String, in scratch: borrowing Scratch, at point: AppExtensionPoint = .forkedCall
    )
        async throws -> WorkClient
    {
        WorkClient(
            at: point, privateHelper(for: point, executable: try await scratch.install("BulkheadWorkHelper", as: name)))
    }

    @Test(arguments: [AppExtensionPoint.forkedCall, .forkedPool, .forkedClient])
    func forksShareTheirSetUpAndDoAllThatAHelperDoes(point: AppExtensionPoint) async throws {
        let identity = workHelper(for: point)
        func client() -> WorkClient { WorkClient(at: point, identity, host: Desk()) }
        var tokens: Set<UInt64> = []
        for _ in 1...25 { tokens.insert(try await client().setUpToken()) }
        #expect(tokens.count == 1 && tokens != [0])
        #expect(try await client().useThreads() == 4)
        #expect(try await client().numbers(upTo: 2000, thenThrow: nil).all().count == 2000)
        #expect(try await client().descendBlocking(3) == 3)
        #expect(try await client().ledger(named: "a").child(named: "b").add(2) == 2)
        #expect(try await client().inverted(SharedBuffer(copying: [0x0F] as [UInt8]))[0] == 0xF0)
        guard point != .forkedPool else { return }
        try await client().increment("a")
        #expect(try await client().count(of: "a") == 0)
    }

    @Test func withoutTheAttributeTheSetUpRunsAtEachStart() async throws {
        let work = makeWork(at: .eachCall)
        #expect(Set(try await [work.setUpToken(), work.setUpToken(), 0]).count == 3)
    }

    @Test func aBlockedHandlerDelaysNoOtherCallOfItsFork() async throws {
        let work = makeWork(at: .forkedClient)
        let first = Task { try await work.block(milliseconds: 200_000) }
        defer { first.cancel() }
        try await eventually { try await work.count(of: "blocked") == 1 }
        #expect(try await work.block(milliseconds: 1) == 2)
    }

    @Test func aCrashIsReportedLosesOneForkAndBringsANewTemplate() async throws {
        let work = makeWork(at: .forkedCall)
        let (token, other) = try await (work.setUpToken(), work.ledger(named: "kept"))
        let error = try await failure { try await work.ledger(named: "a").crash() }
        #expect(error.code == .helperExited && error.message.contains("a torn page"), "\(error)")
        #expect(error.helperExit?.crashReport?.contains("BulkheadWorkHelper") == true)
        try await eventually { try await work.setUpToken() != token }
        #expect(try await other.name() == "kept")
    }

    @Test func successorsAreSpacedOutAndNoTemplateTakesManyCrashes() {
        var rule = TemplateRule()
        let start = Instant(nanoseconds: 1_000_000_000)
        rule.templateBecameReady(now: start)
        rule.forkBegan(now: start)
        #expect(rule.successorIsDue == .never)
        rule.forkCrashed()
        #expect(rule.successorIsDue <= start && rule.mayFork)
        rule.successorsStartEnded(since: start, now: start + .seconds(1))
        rule.templateBecameReady(now: start + .seconds(1))
        for _ in 1...63 { rule.forkCrashed() }
        #expect(rule.successorIsDue == start + .seconds(5) && rule.mayFork)
        rule.forkCrashed()
        #expect(!rule.mayFork)
    }

    @Test(arguments: [(1, 600), (10_000, 0)]) func ageAndUseCallForASuccessor(forks: Int, seconds: Int) {
        var rule = TemplateRule()
        let start = Instant(nanoseconds: 1_000_000_000)
        rule.templateBecameReady(now: start)
        for _ in 1..<forks { rule.forkBegan(now: start) }
        #expect(rule.successorIsDue == .never)
        rule.forkBegan(now: start + .seconds(seconds))
        #expect(rule.successorIsDue <= start)
    }

    @Test func anInputThatAlwaysCrashesCausesFewSetUps() async throws {
        let identity = workHelper(for: .forkedLimited)
        var crashes: [UInt64: Int] = [:]
        let start = ContinuousClock.now
        for _ in 1...100 {
            let work = WorkClient(at: .forkedLimited, identity)
            crashes[try await work.setUpToken(), default: 0] += 1
            #expect(try await failure { try await work.crash() }.code == .helperExited)
        }
        #expect(crashes.count > 1 && crashes.count <= 4 + (.now - start).components.seconds, "\(crashes)")
        #expect(crashes.values.max()! <= 66)
    }

    @Test(arguments: [
        ("starts-thread", BulkheadError.Code.launchFailed, "left a thread running"),
        ("starts-task", .launchFailed, "left a thread running"), ("throws", .helperExited, "prepareProcess() threw"),
        ("crashes", .helperExited, "a torn model"), ("forks-thread", .helperExited, "pthread_atfork"),
    ])
    func aSetUpThatFailsSaysWhyAndIsNotRepeatedInALoop(name: String, code: BulkheadError.Code, text: String)
        async throws
    {
        let scratch = try Scratch()
        let work = try await work(settingUpAs: name, in: scratch)
        let error = try await failure { try await work.processID() }
        #expect(error.code == code && error.message.contains(text) && !error.mayHaveRun, "\(error)")
        try await eventually { try await failure { try await work.processID() }.message.contains("is not tried again") }
    }

    @Test func aFileThatTheSetUpLeavesOpenIsEachForksOwn() async throws {
        let scratch = try Scratch()
        let work = try await work(settingUpAs: "opens-file", in: scratch)
        #expect(try await [work.useLeftover(), work.useLeftover()] == [0x45, 0x45])
        #expect(try await work.setUpToken() == work.setUpToken())
    }

    @Test(arguments: ["opens-pipe", "opens-status", "shares-memory"])
    func aSetUpThatLeavesAChannelIsExecutedEachTime(name: String) async throws {
        let scratch = try Scratch()
        let work = try await work(settingUpAs: name, in: scratch)
        #expect(try await work.setUpToken() != work.setUpToken())
        #expect(try await work.useLeftover() == work.useLeftover())
    }

    @Test func eachForkHasItsOwnFolderAndMayOnlyReadItsTemplates() async throws {
        let identity = workHelper(for: .forkedClient)
        var first: WorkClient? = WorkClient(at: .forkedClient, identity)
        let second = WorkClient(at: .forkedClient, identity)
        let folder = try await first!.shell(
            #"echo mine >secret && chmod 644 secret && test "$PWD" = "$HOME" && echo $TMPDIR"#)
        #expect(try String(contentsOfFile: folder + "/secret", encoding: .utf8) == "mine\n")
        let script =
            "cat \(folder)/secret; ls ..; ls ../../home; for at in .. ../../home /tmp /dev/shm; do touch $at/new && echo $at; done"
        #expect(try await second.shell(script) == "prepared")
        first = nil
        try await eventually { !FileManager.default.fileExists(atPath: folder) }
    }

    @Test func aForksProgramsEndWithItAndNoOthersDo() async throws {
        let identity = workHelper(for: .forkedClient)
        func sleeper(of work: WorkClient) async throws -> Int32 {
            // It leaves its session, and its keeper is killed, so that only the template can end it.
            _ = try? await work.shell("setsid sleep 600 >/dev/null 2>&1 </dev/null & kill -9 $PPID")
            var found: Int32?
            try await eventually {
                found = try children(of: processes(of: identity, at: .forkedClient).0).first {
                    (try? String(contentsOfFile: "/proc/\($0)/comm", encoding: .utf8)) == "sleep\n"
                }
                return found != nil
            }
            return found!
        }
        let (kept, crashing) = (WorkClient(at: .forkedClient, identity), WorkClient(at: .forkedClient, identity))
        let (survivor, stray) = (try await sleeper(of: kept), try await sleeper(of: crashing))
        _ = try await failure { try await crashing.crash() }
        #expect(!exists(stray) && isRunning(survivor))
        extendLifetime(kept)
    }

    @Test func theGateHoldsEachForkToItsOwnLimits() async throws {
        let identity = workHelper(for: .forkedClient)
        let clients = (1...3).map { _ in WorkClient(at: .forkedClient, identity) }
        for work in clients { #expect(try await work.shell("head -c 5M /dev/zero >a; sleep 0.3; echo done") == "done") }
        let full = try await failure { try await clients[0].shell("head -c 5M /dev/zero >b; sleep 100") }
        #expect(full.message.contains("TemporaryDiskLimit of 8 MiB"), "\(full)")
        let hog = "(head -c 150M /dev/zero; sleep 100) | tail -c 150M"
        let large = try await failure { try await clients[1].shell("\(hog) & \(hog) & \(hog)") }
        #expect(large.message.contains("memory limit of 256 MiB"), "\(large)")
        #expect(try await clients[2].shell("ls") == "a")
    }

    @Test func theProgramsThatAForkLeavesAreNotHeldAgainstItsTemplate() async throws {
        let identity = workHelper(for: .forkedCrowded)
        let bystander = WorkClient(at: .forkedCrowded, identity)
        let token = try await bystander.setUpToken()
        for _ in 1...10 {
            // Where the kernel enforces the limit, the shell gives up instead.
            _ = try? await WorkClient(at: .forkedCrowded, identity).shell(
                "for i in $(seq 200); do sleep 20 & done; wait")
        }
        #expect(try await bystander.setUpToken() == token)
    }

    @Test func theKernelsLimitsAreEachForksOwn() async throws {
        let identity = workHelper(for: .forkedLimited)
        func client() -> WorkClient { WorkClient(at: .forkedLimited, identity) }
        let held = (1...70).map { _ in client() }
        for work in held { _ = try await work.processID() }
        #expect(try await (40..<64).contains(client().exhaust(.descriptors)))
        #expect(try await (10..<24).contains(client().exhaust(.threads)))
        #expect(try await failure { try await client().exhaust(.processor) }.message.contains("CPU limit of 1 s"))
        #expect(try await failure { try await client().exhaust(.fileSize) }.message.contains("file size limit"))
        #expect(try await held[0].setUpToken() == held[69].setUpToken())
    }

    @Test func aTemplateThatIsKilledTakesItsForksAndIsReplaced() async throws {
        let identity = workHelper(for: .forkedLimited)
        let work = WorkClient(at: .forkedLimited, identity)
        let token = try await work.setUpToken()
        let (fork, template) = try processes(of: identity, at: .forkedLimited)
        kill(template, SIGKILL)
        try await eventually { !exists(fork) }
        #expect(try await failure { try await work.processID() }.message.contains("template"))
        #expect(try await work.setUpToken() != token)
    }

    @Test func aTemplateEndsWhenItHasBeenIdle() async throws {
        let identity = workHelper(for: .forkedBrief)
        var ledger: (any Ledger)? = try await WorkClient(at: .forkedBrief, identity).ledger(named: "a")
        let template = try processes(of: identity, at: .forkedBrief).1
        try await Task.sleep(for: .milliseconds(200))
        #expect(try await ledger?.name() == "a")
        ledger = nil
        try await eventually { !exists(template) }
    }

    @Test func anUpgradeOnDiskBringsANewTemplateAndOtherFilesDoNot() async throws {
        let scratch = try Scratch()
        let path = try await scratch.install("BulkheadWorkHelper", as: "helper")
        let identity = privateHelper(for: .forkedLimited, executable: path)
        let old = WorkClient(at: .forkedLimited, identity)
        let token = try await old.setUpToken()
        let new = try await scratch.install("BulkheadWorkHelper", as: "new")
        #expect(try await WorkClient(at: .forkedLimited, identity).setUpToken() == token)
        try #require(rename(new, path) == 0)
        #expect(try await WorkClient(at: .forkedLimited, identity).setUpToken() != token)
        #expect(try await old.setUpToken() == token)
    }

    @Test func startingFillsTheSparesAndABurstRefillsThem() async throws {
        let identity = workHelper(for: .forkedBurst)
        let work = WorkClient(at: .forkedBurst, identity)
        try await work.startHelper()
        let spares = helpers(of: identity, at: .forkedBurst)
        #expect(spares.count == 5)
        let calls = (1...12).map { _ in Task { try await work.occupy(milliseconds: 5).most } }
        for call in calls { #expect(try await call.value == 1) }
        try await eventually { helpers(of: identity, at: .forkedBurst).count == 5 }
        let statistics = AppExtensionPoint.forkedBurst.helpers.statistics
        #expect(statistics.templates == 1 && statistics.recentUsage.allSatisfy { $0.peakMemoryBytes ?? 0 > 1 << 20 })
    }
}
