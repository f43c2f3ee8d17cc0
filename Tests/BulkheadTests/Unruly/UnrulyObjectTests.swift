import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

extension RawPeer {
    /// Calls an object of the other side's or, with 0, its interface. The body's `objects` are numbered from `first`.
    fileprivate func ask(
        _ method: String, of object: ObjectID = 0, _ body: Bytes = .empty, objects: Int = 0, first: ObjectID = 1
    ) async throws -> String {
        try await begin(method, of: object, body, objects: objects, first: first)
        return try await answer()
    }

    fileprivate func begin(_ method: String, of object: ObjectID = 0, _ body: Bytes, objects: Int, first: ObjectID = 1)
        async throws
    {
        let header = CallHeader(method: method)
        header.callee = object
        lastCall += 1
        var frame = Frame(.call(1, lastCall, header), body: body)
        frame.objects = ObjectRange(first: first, count: objects)
        try await write(Self.bytes(of: frame))
    }
}

/// A body whose one value is the frame's object with this index.
private func object(_ index: UInt8 = 0) -> Bytes { forged([0x12, 3, 0xA0, 1, index]) }

/// The tests act for hosts of a shared service, which numbers the objects that it hands to each host from 1.
@Suite(.timeLimit(.minutes(5))) struct UnrulyObjectTests {
    @Test func aHostReachesOnlyWhatItHolds() async throws {
        try await withServiceAndBystander { host, bystander in
            #expect(try await bystander.ask("ledger(named:)", body("private")) == "ok")
            #expect(try await host.ask("name()", of: 1).contains("object 1, which its caller doesn't hold"))
            #expect(try await host.ask("ledger(named:)", body("a")) == "ok")
            #expect(try await host.ask("name()", of: 1) == "ok")
            try await host.write(.release(1, [1]))
            #expect(try await host.ask("ledger(named:)", body("b")) == "ok")
            #expect(try await host.ask("name()", of: 1).contains("doesn't hold"))
            #expect(try await bystander.ask("name()", of: 1) == "ok")
        }
    }

    @Test func anObjectIsOnlyWhatItWasHandedOutAs() async throws {
        try await withService { host in
            #expect(try await host.ask("ledger(named:)", body("a")) == "ok")
            #expect(try await host.ask("asNamed()", of: 1) == "ok")
            #expect(try await host.ask("name()", of: 2) == "ok")
            #expect(try await host.ask("add(_:)", of: 2, body(1)).contains("has no method 'add(_:)'"))
            for (id, answer) in [(1, "ok"), (2, "was not handed out as")] as [(ObjectID, String)] {
                try await host.write(.returning(1, [id]))
                #expect(try await host.ask("total(of:)", object(), objects: 1).contains(answer))
            }
        }
    }

    @Test func aBodyCannotNameAnObjectThatItsFrameLacks() async throws {
        try await withService { host in
            #expect(try await host.ask("ledger(named:)", body("a")) == "ok")
            #expect(try await host.ask("recognises(_:)", of: 1, object(), objects: 1) == "ok")
            for (index, count) in [(1, 1), (0, 0)] as [(UInt8, Int)] {
                let answer = try await host.ask("recognises(_:)", of: 1, object(index), objects: count, first: 2)
                #expect(answer.contains("object"), "\(answer)")
            }
        }
    }

    @Test func releasingTwiceEndsTheConnectionAndFreesTheRest() async throws {
        try await withServiceAndBystander { host, bystander in
            #expect(try await host.ask("ledgers(count:afterMilliseconds:)", body(all: [10, 0])) == "ok")
            try await host.write(.release(1, [3]))
            #expect(try await host.ask("name()", of: 4) == "ok")
            try await host.write(.release(1, [3]))
            #expect(try await host.ending().contains("released object 3, which it doesn't hold"))
            try await eventually { try await bystander.count(of: "ledgers") == 0 }
        }
    }

    @Test func hoardingObjectsStopsAtTheLimit() async throws {
        try await withService { host in
            var answers: [String] = []
            for _ in 1...3 {
                answers.append(try await host.ask("ledgers(count:afterMilliseconds:)", body(all: [400, 0])))
            }
            #expect(answers[..<2] == ["ok", "ok"] && answers[2].contains("more than \(RawPeer.mostObjects) objects"))
            try await eventually { try await host.count(of: "ledgers") == 800 }
        }
    }

    /// The service lets each go at once. Until its release has been read, an object still counts.
    @Test(arguments: [true, false]) func aFloodOfObjects(isReadingReleases: Bool) async throws {
        try await withService { host in
            let (batch, padding) = (1 << 14, forged(Array(repeating: 0, count: 5 << 14)))
            var released = 0
            for sent in stride(from: 0, to: 2 * Limits.mostObjects, by: batch) {
                try await host.begin("processID()", padding, objects: batch, first: ObjectID(sent + 1))
                while isReadingReleases, released < sent + batch {
                    released += try #require(
                        await host.next { if case .release(_, let ids, _) = $0 { ids.count } else { nil } })
                }
            }
            if !isReadingReleases { try await host.wait(for: POLLHUP) }
        }
    }

    @Test func onlyAOneWayClosureTakesOneWayCalls() async throws {
        try await withService { host in
            #expect(try await host.ask("closures(adding:)", body(1)) == "ok")
            #expect(try await host.ask("closure", of: 2, body(5)).contains("has no method"))
            try await host.write(.oneWay(OneWayCall(session: 1, closure: 2, parent: 0)), body("not a number"))
            try await host.write(.oneWay(OneWayCall(session: 1, closure: 2, parent: 0)), body(5))
            try await host.waitForCount(of: "sunk", toReach: 5)
            try await host.write(.oneWay(OneWayCall(session: 1, closure: 1, parent: 0)), body(5))
            #expect(try await host.ending().contains("called closure 1, which it doesn't hold"))
        }
    }
}
