import Bulkhead
import BulkheadProbeAPI
import BulkheadShapes
import BulkheadSystem
import Foundation
import Synchronization
import Testing

private struct Implementation: Shapes {
    func inherited() -> String { "inherited" }
    func book(at position: Int) -> Library.Book? { position == 0 ? Library.Book(title: "First") : nil }
    func nothing() {}
    func explicitVoid() {}
    func many(_ a: Int, _ b: Int, c: Int, d: Int, f: Int?, g: [Int], h: [String: Int]) -> Int {
        ([a, b, c, d, f ?? 0] + g + h.values).reduce(0) { 10 * $0 + $1 }
    }
    func overloaded(_ value: Int) -> String { "Int" }
    func overloaded(_ value: Int?) -> String { "Int?" }
    func overloaded(_ value: String) -> String { "String" }
    func overloaded(label value: String) -> String { "label" }
    func byResult() -> Int { 1 }
    func byResult() -> String { "one" }
    func byResult() throws { throw BulkheadShapes.Error.bad(0) }
    func `default`(in a: Int, for b: Int, `inout` c: Int, `var` d: Int) -> [Int] { [a, b, c, d] }
    func `init`(_ call: Int, result: Int, arguments: Int, implementation: Int) -> Int {
        call + result + arguments + implementation
    }
    func `with spaces`(`a label`: Int) -> Int { -`a label` }
    func with(timeout: Int) -> Int { timeout }
    func shadows(
        _ data: BulkheadShapes.Data, _ configuration: Configuration, _ task: BulkheadShapes.Task?,
        _ duration: BulkheadShapes.Duration?
    ) -> BulkheadShapes.Result { .good }
    func throwsOwnError() throws { throw BulkheadShapes.Error.bad(5) }
    func imported(_ tree: Tree, _ bytes: Foundation.Data, _ id: UUID) -> URL {
        URL(filePath: "/\(tree.children.count)/\(bytes.count)")
    }
    func nested(_ value: Int??) -> Int?? { value }
    func tuples(_ pair: (Int, String), _ spans: [BulkheadShapes.Span]) -> (
        sum: Int, rest: (String, BulkheadShapes.Span?), [String: (Int, Int)]
    ) {
        (pair.0 + spans.count, (pair.1, spans.last), ["a": (1, 2)])
    }
    func variadic(_ numbers: Int..., scale: Int) -> Int { numbers.reduce(0, +) * scale }
    func ownership(_ a: borrowing String, _ b: consuming String, _ c: sending String) -> sending String { a + b + c }
    func unwrapped(_ value: Int!) -> Int! { value }
    func streams(_ all: [Numbers], _ files: AsyncThrowingStream<(SharedFile, BulkheadShapes.Span), any Swift.Error>?)
        -> (Int, Numbers)
    { (all.count, all[1]) }
    func restated(_ numbers: [Int]?) {}
    func aliasOfVoid() {}
    func genericAliases(_ pairs: [String: (Int, Int)], _ names: [Int: String]) -> Feed<Pair<String>> {
        stream(of: pairs.map { ($0.key, names[$0.value.1] ?? "") })
    }
    func longForms(_ spans: [BulkheadShapes.Span], _ numbers: Numbers?, _ plain: Int?) async throws
        -> [String: (Int, Int)?]
    {
        ["sum": (spans[0].last, try await numbers?.reduce(plain ?? 0, +) ?? 0), "none": nil]
    }
    func never() throws -> Never { throw BulkheadShapes.Error.bad(6) }
    func deprecated() {}
    func conditional() -> String { "Linux" }
}

@Suite(.timeLimit(.minutes(5))) struct ShapeTests {
    let session: XPCSession
    let client: ShapesClient

    init() throws {
        let listener = XPCListener { $0.accept { _ in ShapesPeerHandler(Implementation()) } }
        session = try XPCSession(endpoint: listener.endpoint)
        client = ShapesClient(session: session)
    }

    @Test func streamsInArraysAndTuples() async throws {
        let (count, second) = try await client.streams([stream(of: [1]), stream(of: [2, 3])], nil)
        #expect(try await second.all() == [count, 3])
    }

    @Test func aliasesAndLongForms() async throws {
        try await client.aliasOfVoid()
        try await client.restated([1])
        #expect(try await client.genericAliases(["a": (1, 2)], [2: "b"]).all().map { $0 + $1 } == ["ab"])
        let result = try await client.longForms([(first: 1, last: 2)], stream(of: [3, 4]), 10)
        #expect(result.mapValues { $0.map { [$0, $1] } } == ["sum": [2, 17], "none": nil])
    }

    @Test func parametersAndNames() async throws {
        try await client.nothing()
        try await client.explicitVoid()
        #expect(try await client.many(1, 2, c: 3, d: 4, f: nil, g: [5, 6], h: ["x": 7]) == 12_340_567)
        #expect(try await client.default(in: 1, for: 2, `inout`: 3, var: 4) == [1, 2, 3, 4])
        #expect(try await client.`init`(1, result: 2, arguments: 3, implementation: 4) == 10)
        #expect(try await client.`with spaces`(`a label`: 3) == -3)
        #expect(try await client.with(timeout: .seconds(30)).with(timeout: 8) == 8)
        #expect(try await client.variadic(1, 2, 3, scale: 10) == 60)
        #expect(try await client.ownership("a", "b", "c") == "abc")
        #expect(try await client.conditional() == "Linux")
    }

    @Test func overloads() async throws {
        #expect(try await client.overloaded(1) == "Int")
        #expect(try await client.overloaded(nil) == "Int?")
        #expect(try await client.overloaded("") == "String")
        #expect(try await client.overloaded(label: "") == "label")
        #expect(try await client.byResult() as Int == 1)
        #expect(try await client.byResult() as String == "one")
        await #expect(throws: BulkheadShapes.Error.self) { try await client.byResult() as Void }
    }

    @Test func types() async throws {
        #expect(try await client.inherited() == "inherited")
        #expect(try await client.book(at: 0)?.title == "First")
        #expect(try await client.shadows(.init(text: "a"), Configuration(), nil, nil) == .good)
        #expect(try await client.imported(Tree(height: 2), Foundation.Data(count: 3), UUID()).path == "/1/3")
        #expect(try await client.unwrapped(4) == 4)
        #expect(try await client.nested(.some(nil)) == .some(nil))
        let (sum, rest, pairs) = try await client.tuples((1, "a"), [(first: 2, last: 3)])
        #expect(sum == 2 && rest.0 == "a" && rest.1?.last == 3 && pairs["a"]?.1 == 2)
        await #expect(throws: BulkheadShapes.Error.self) { try await client.throwsOwnError() }
        await #expect(throws: BulkheadShapes.Error.self) { try await client.never() }
    }

    @Test func sidesThatDisagreeGetClearErrors() async throws {
        #expect(try await ShelfClient(session: session).book(at: 0)?.title == "First")
        let unknown = try await failure { try await ClassBoundClient(session: session).ping() }
        #expect(
            unknown.code == .unknownMethod
                && unknown.message.contains(
                    /Shapes of \S+, build [0-9a-f]{12}, has no method 'ping\(\)'.* The caller is \S+, build [0-9a-f]{12}/
                )
                && !unknown.mayHaveRun)

        let caller = BulkheadStub.Caller(point: "bulkhead.shapes", session: session, errorTypes: [:])
        func call<Value: Decodable>(_ method: String, signature: String = "", _ argument: some Encodable) async throws
            -> Value
        {
            let reply = try await caller._call(
                _Method(method, signature: signature), caller.encode(for: method) { try $0.append(argument) })
            return try caller.decode(reply, of: method) { try $0.next(Value.self) }
        }
        let renamed: Library.Book? = try await call("book(at:)", signature: "(Index)->Volume?", 0)
        #expect(renamed?.title == "First")
        let argument = try await failure { try await call("book(at:)", "zero") as Int? as Any }
        #expect(argument.message == "Can't decode argument 1 of 'book(at:)': Expected Int but found text.")
        #expect(
            try await failure { try await call("inherited()", 0) as Int }.code == .decodingFailed)
        #expect(try await failure { try await call("throwsOwnError()", 0) as Int }.code == .remote)
    }
}

/// Its first call keeps the actor until it is let go.
private actor SlowShelf: Library.Shelf {
    nonisolated let started = Mutex<[Int]>([])
    nonisolated let release = Semaphore()

    func book(at position: Int) -> Library.Book? {
        started.withLock { $0.append(position) }
        if position == 0 { release.wait() }
        return nil
    }
}

@Test(.timeLimit(.minutes(5))) func aCallThatTimesOutWaitingForAnActorNeverStarts() async throws {
    let shelf = SlowShelf()
    let session = try XPCSession(endpoint: XPCListener { $0.accept { _ in ShelfPeerHandler(shelf) } }.endpoint)
    let client = ShelfClient(session: session)
    async let first = client.book(at: 0)
    try await eventually { shelf.started.withLock { $0 } == [0] }
    #expect(
        try await failure { try await client.with(timeout: .milliseconds(100)).book(at: 1) as Any }.code == .timedOut)
    shelf.release.signal()
    _ = try await (first, client.book(at: 2))
    try await eventually { !session.session.connection.activity.isBusy }
    #expect(shelf.started.withLock { $0 } == [0, 2])
}
