import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation
import Synchronization
import Testing

@testable import BulkheadPeers

private func refusal(_ body: () throws -> Any) throws -> BulkheadError {
    try #require(throws: XPCRichError.self) { try body() }.underlyingError
}

/// Runs something that blocks, away from the threads that other tests' tasks need.
private func blocking<Value: Sendable>(_ body: @escaping @Sendable () throws -> Value) async throws -> Value {
    try await withCheckedThrowingContinuation { waiter in
        Thread.detachNewThread { waiter.resume(with: Result(catching: body)) }
    }
}

@Suite(.timeLimit(.minutes(5))) struct ListenerTests {
    private func shouter(options: XPCListener.InitializationOptions = .none) -> XPCListener {
        XPCListener(options: options) { $0.accept { (text: String) in text.uppercased() } }
    }

    @Test func anEndpointGivesAnyNumberOfSessionsUntilItsListenerIsCancelled() async throws {
        try await blocking {
            let listener = shouter()
            #expect(listener.endpoint == listener.endpoint && listener.endpoint != shouter(options: .inactive).endpoint)
            let sessions = try (0..<20).map { _ in try XPCSession(endpoint: listener.endpoint) }
            for session in sessions { #expect(try session.sendSync("a") == "A") }
            listener.cancel()
            #expect(try sessions[0].sendSync("b") == "B")
            #expect(try refusal { try XPCSession(endpoint: listener.endpoint) }.code == .serviceUnavailable)
            #expect(try refusal { try listener.activate() }.message.contains("cancelled"))
        }
    }

    @Test func messagesThatAreNotTakenAreCapped() async throws {
        let counts = Counts()
        let listener = XPCListener(options: .inactive) { request in
            request.accept { (_: Data) -> (any Encodable)? in
                counts.add("taken")
                return nil
            }
        }
        defer { listener.cancel() }
        let (session, message) = (try XPCSession(endpoint: listener.endpoint), Data(count: 1 << 20))
        for _ in 0..<64 { try session.send(message) }
        #expect(try refusal { try session.send(message) }.code == .overloaded)
        try listener.activate()
        try await eventually { counts["taken"] == 64 }
        try session.send(message)
        try await eventually { counts["taken"] == 65 }
    }

    @Test func inactiveListenersAndSessionsWaitToBeActivated() async throws {
        let (listener, reply) = (shouter(options: .inactive), Later<String>())
        defer { listener.cancel() }
        let session = try XPCSession(endpoint: listener.endpoint, options: .inactive)
        #expect(try refusal { try session.send("a") }.code == .misuse)
        try session.activate()
        try session.send("a") { (result: Result<String, any Error>) in reply.value = try? result.get() }
        try await Task.sleep(for: .milliseconds(50))
        #expect(reply.value == nil)
        try listener.activate()
        try await eventually { reply.value == "A" }
    }

    @Test func handlersRunOnTheirTargetQueuesAndHearOfTheEnd() async throws {
        let (queue, key, log) = (DispatchQueue(label: "test"), DispatchSpecificKey<String>(), Counts())
        queue.setSpecific(key: key, value: "on")
        @Sendable func note(_ what: String) { log.add("\(what) \(DispatchQueue.getSpecific(key: key) ?? "off")") }
        let listener = XPCListener(targetQueue: queue) { request in
            note("request")
            let (decision, session): (XPCListener.IncomingSessionRequest.Decision, XPCSession) = request.accept(
                incomingMessageHandler: { (_: XPCDictionary) in nil },
                cancellationHandler: { log.add($0.debugDescription) })
            try? session.send(7)
            return decision
        }
        defer { listener.cancel() }
        let session = try XPCSession(
            endpoint: listener.endpoint, targetQueue: queue,
            incomingMessageHandler: { (number: Int) in
                note("\(number)")
                return nil
            }, cancellationHandler: { _ in note("end") })
        try await eventually { log["request on"] == 1 && log["7 on"] == 1 }
        session.cancel(reason: "done")
        try await eventually {
            log["end on"] == 1 && log["The other side ended the session: The session was cancelled: done"] == 1
        }
    }

    @Test func aGlobalTargetQueueAllowsSendSyncAndAnInactiveSessionHearsOfItsCancellation() async throws {
        let (listener, counts) = (shouter(), Counts())
        defer { listener.cancel() }
        let session = try XPCSession(endpoint: listener.endpoint, targetQueue: .global())
        DispatchQueue.global().async { counts.add((try? session.sendSync("a")) ?? "failed") }
        try XPCSession(endpoint: listener.endpoint, options: .inactive, cancellationHandler: { _ in counts.add("end") })
            .cancel(reason: "unused")
        try await eventually { counts["A"] + counts["failed"] == 1 && counts["end"] == 1 }
        #expect(counts["A"] == 1)
    }

    @Test func messagesSentJustBeforeACancelArrive() async throws {
        let counts = Counts()
        let listener = XPCListener { request in
            request.accept { (text: String) in
                counts.add(text)
                return nil
            }
        }
        defer { listener.cancel() }
        let session = try XPCSession(endpoint: listener.endpoint)
        try session.send("last")
        session.cancel(reason: "done")
        #expect(try refusal { try session.send("late") }.code == .sessionClosed)
        try await eventually { counts["last"] == 1 }
    }

    @Test func aDictionaryHoldsEachKindOfValueAndSharesItsContents() throws {
        var dictionary = XPCDictionary()
        let alias = dictionary
        dictionary["small"] = 300
        dictionary["huge"] = UInt64.max
        dictionary["half"] = 0.5
        dictionary["text"] = "a"
        #expect(alias["small", as: Int16.self] == 300 && alias["small", as: UInt8.self] == nil)
        #expect(alias["huge", as: Int.self] == nil && alias["huge", as: UInt64.self] == .max)
        #expect(alias["half", as: Float.self] == 0.5 && alias["half", as: Int.self] == nil && alias["small"] == 300.0)
        #expect(
            alias["text", as: Bool.self] == nil && alias["text", default: true] && alias["none", default: 2.5] == 2.5)
        #expect(alias.removeValue(forKey: "text") == .string("a") && dictionary.keys == ["half", "huge", "small"])
        dictionary["half"] = nil as Double?
        #expect(dictionary.map(\.key) == ["huge", "small"] && dictionary.values == [.uint64(.max), .int64(300)])

        var array = XPCArray()
        array.append(1)
        array[1] = "b"
        array[0] = nil as Int?
        #expect(array.map(\.value) == [.null, .string("b")] && array[2, as: Int.self] == nil)
    }

    @Test func dictionariesCarryDataAndDescriptorsToABundledService() async throws {
        try await blocking {
            var (message, inner, array) = (XPCDictionary(), XPCDictionary(), XPCArray())
            for number in [1, 2] { array.append(number) }
            inner["array"] = array
            inner["empty"] = XPCArray()
            inner["null"] = XPCValue.null
            message["inner"] = inner
            message["data"] = Data([1, 2])
            message["huge"] = UInt64.max
            message["buffer"] = try SharedBuffer(copying: Data([3]))
            let session = try XPCSession(xpcService: "bulkhead.listener")
            #expect(try session.sendSync(message: message) == message)
            message["file"] = try SharedFile(reading: "/etc/passwd")
            #expect(
                try session.sendSync(message: message)["file", as: SharedFile.self]?.text.hasPrefix("root:") == true)

            // A struct and a dictionary are the same on the wire, and anything else is refused.
            #expect(
                try XPCSession(xpcService: "bulkhead.BulkheadListenerHelper").sendSync(Tree(height: 2))
                    == Tree(height: 2))
            #expect(try refusal { try session.sendSync(1) as Int }.code == .decodingFailed)
            #expect(try refusal { try XPCSession(xpcService: "no.such") }.message.contains("'bulkhead.listener'"))
        }
    }

    @Test func aSandboxedHelperCanUseAnEndpointAndOfferOne() async throws {
        try await blocking {
            let listener = XPCListener { request in
                request.accept { (message: XPCDictionary) in
                    var reply = XPCDictionary()
                    reply["from"] = "the host"
                    DispatchQueue.global().async { [reply] in message.reply(reply) }
                    return nil
                }
            }
            defer { listener.cancel() }
            let session = try XPCSession(xpcService: "bulkhead.listener")
            var message = XPCDictionary()
            message["new"] = true
            message["same"] = listener.endpoint
            let reply = try session.sendSync(message: message)
            #expect(reply["same"] == listener.endpoint)
            message["ask"] = listener.endpoint
            #expect(try XPCSession(endpoint: #require(reply["new"])).sendSync(message: message)["from"] == "the host")
            extendLifetime(session)
        }
    }

    @Test func aDictionarysReplyHandlerGetsEveryError() async throws {
        let (listener, result) = (shouter(), Later<BulkheadError.Code>())
        defer { listener.cancel() }
        try XPCSession(endpoint: listener.endpoint, options: .inactive).send(message: XPCDictionary()) {
            if case .failure(let error) = $0 { result.value = error.underlyingError.code }
        }
        try await eventually { result.value == .misuse }
    }

    @Test func aRequirementIsCheckedBeforeAnyMessageIsSent() async throws {
        try await blocking {
            let counts = Counts()
            let listener = XPCListener { request in
                request.accept { (message: XPCReceivedMessage) in
                    counts.add("messages")
                    return [message.senderSatisfies(.isSameUser()), message.senderSatisfies(.isUser(getuid() + 1))]
                }
            }
            defer { listener.cancel() }
            for requirement in [XPCPeerRequirement.isUser(getuid() + 1), .isSameUser()] {
                let session = try XPCSession(endpoint: listener.endpoint)
                session.setPeerRequirement(requirement)
                counts.add((try? session.sendSync(1) as [Bool]) == [true, false] ? "met" : session.debugDescription)
            }
            #expect(counts["met"] == 1 && counts["messages"] == 1)
            #expect(counts["XPCSession(ended: The peer must run as user \(getuid() + 1).)"] == 1)
            #expect(
                try XPCSession(xpcService: "bulkhead.listener", requirement: .isSameUser()).sendSync(message: .init())
                    .isEmpty)
        }
    }

    /// The requirement stands for one that hashes a large file.
    @Test(arguments: [true, false])
    func aSlowRequirementHoldsUpItsOwnMessagesAndNoOthers(isMet: Bool) async throws {
        let (counts, verdict) = (Counts(), DispatchSemaphore(value: 0))
        let listener = XPCListener(options: .inactive) { request in
            let (decision, session): (XPCListener.IncomingSessionRequest.Decision, XPCSession) = request.accept {
                (text: String) in counts.add(text)
            }
            try? session.send("to the client")
            return decision
        }
        defer { listener.cancel() }
        let session = try XPCSession(
            endpoint: listener.endpoint, options: .inactive,
            incomingMessageHandler: { (text: String) in counts.add(text) },
            cancellationHandler: { counts.add("\($0.underlyingError.code)") })
        session.setPeerRequirement(
            XPCPeerRequirement("be slow") { _ in
                counts.add("checking")
                if verdict.wait(timeout: .now() + 60) == .timedOut { counts.add("held up") }
                return isMet
            })
        try session.activate()
        try session.send("to the listener")
        try listener.activate()
        try await eventually { counts["checking"] == 1 }
        _ = try await makeProbe().processID()
        #expect(["held up", "to the client", "to the listener"].map { counts[$0] } == [0, 0, 0])
        verdict.signal()
        try await eventually { counts["peerRefused"] > 0 || counts["to the client"] + counts["to the listener"] == 2 }
        #expect(
            ["to the client", "to the listener", "peerRefused"].map { counts[$0] } == (isMet ? [1, 1, 0] : [0, 0, 1]))
        extendLifetime(session)
    }

    @Test func aSessionForEachMessageReusesItsHelper() async throws {
        let step = "ask-helper=bulkhead.listener"
        #expect(try await runHost("service", step, step, step) == Array(repeating: "answered by [1]", count: 3))
    }

    @Test(
        arguments: [
            ("team", "team", "answered"), ("other", "team", "must be signed with the key"),
            (nil, "team", "must be signed with the key"), ("team", nil, "this program, which has no valid signature"),
        ] as [(String?, String?, String)])
    func aConfinedListenerCanRequireItsOwnTeam(hostKey: String?, helperKey: String?, outcome: String) async throws {
        let (scratch, tool) = (try Scratch(), products.appending(path: "bulkhead").path)
        let host = try await scratch.install("BulkheadProbeHost", as: "host")
        let helper = try await scratch.install("BulkheadListenerHelper", as: "choosy")
        for key in ["team", "other"] {
            try #require(await Program(tool, "keygen", "\(scratch.path)/\(key)").finish() == 0)
        }
        for case (let key?, let path) in [(hostKey, host), (helperKey, helper)] {
            try #require(await Program(tool, "sign", "--key", "\(scratch.path)/\(key)", path).finish() == 0)
        }
        let lines = try await runHost("service", "ask-helper=bulkhead.listener", at: host)
        #expect(lines.joined().contains(outcome), "\(lines)")
    }

    @Test(arguments: [("host", "answered"), ("choosy", "which has no valid signature")])
    func aTeamIsJudgedByTheFilesThatAreRunning(changed: String, outcome: String) async throws {
        let (scratch, tool) = (try Scratch(), products.appending(path: "bulkhead").path)
        let host = try await scratch.install("BulkheadProbeHost", as: "host")
        let helper = try await scratch.install("BulkheadListenerHelper", as: "choosy")
        let sign = "\(tool) sign --key \(scratch.path)/team"
        let setup = "\(tool) keygen \(scratch.path)/team && \(sign) \(host) && \(sign) \(helper)"
        try #require(await Program("/bin/sh", "-c", setup).finish() == 0)
        let running = try Program(host, "service", "pause", "ask-helper=bulkhead.listener")
        try await eventually { try isWaitingInSwift(running.id) }
        // The host is upgraded, and the helper tampered with.
        let change = #"cp "$0" "$0.new" && echo >>"$0.new" && mv "$0.new" "$0" && \#(sign) \#(host)"#
        try #require(await Program("/bin/sh", "-c", change, "\(scratch.path)/\(changed)").finish() == 0)
        #expect(try await running.finish() == 0)
        #expect(running.lines.joined().contains(outcome), "\(running.lines)")
    }

    /// It has a second thread only once its `main` has begun.
    private func isWaitingInSwift(_ process: Int32) throws -> Bool {
        try FileManager.default.contentsOfDirectory(atPath: "/proc/\(process)/task").count > 1
    }

    @Test func aSessionKnowsWhyItEndedByTheTimeItsCallFails() async throws {
        try await blocking {
            let listener = shouter()
            defer { listener.cancel() }
            for _ in 0..<200 {
                let session = try XPCSession(endpoint: listener.endpoint)
                session.setPeerRequirement(.isUser(getuid() + 1))
                let error = #expect(throws: XPCRichError.self) { try session.sendSync("a") as String }
                #expect(error?.underlyingError.code == .peerRefused && session.debugDescription.contains("ended"))
                #expect(error?.canRetry == false)
            }
        }
    }

    @Test func aNamedListenerIsFoundByOtherProcessesAndItsNameIsTakenOnlyWhileItLives() async throws {
        let scratch = try Scratch()
        let environment = ["XDG_RUNTIME_DIR": scratch.path]
        func run(_ step: String) async throws -> String {
            try await runHost("service", step, environment: environment).joined()
        }
        #expect(
            try await run("ask=org.example.a").contains(
                "No such file or directory. Its socket would be '\(scratch.path)"))

        let service = try Program([probeHost, "service", "listen=org.example.a", "pause"], environment: environment)
        try await eventually { service.lines == ["listening"] }
        #expect(try await run("ask=org.example.a") == "hello from \(getuid())")
        #expect(try await run("ask-system=org.example.a").contains("Can't connect"))
        #expect(try await run("listen=org.example.a").contains("Another listener has that name"))
        #expect(try await run("listen=../a").contains("can't name a service"))
        #expect(try await run("listen=" + String(repeating: "a", count: 100)).contains("at most 107 bytes"))
        kill(service.id, SIGKILL)
        _ = try await service.finish()
        #expect(try await run("listen=org.example.a") == "listening")
    }

    @Test func theOlderWayToListHelpersWorks() async throws {
        let lists = try await AppExtensionIdentity.matching(appExtensionPointIDs: "bulkhead.listener", "bulkhead.xpc")
            .all()
        #expect(lists.map { $0.map(\.localizedName) } == [["BulkheadListenerHelper", "BulkheadXPCHelper"]])
        #expect(try await AppExtensionIdentity.availabilityUpdates.all().first?.totalCount ?? 0 >= 2)
    }
}
