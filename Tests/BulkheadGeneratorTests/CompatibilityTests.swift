import BulkheadManifest
import Foundation
import Testing

@testable import BulkheadTool

/// From two versions of a source, through the records that the generator embeds, to what `check-compat` says.
@Suite struct CompatibilityTests {
    static let original = """
        protocol P {
            func find(_ query: Query, limit: Int) async throws -> [Hit]
            func watch() async throws -> AsyncThrowingStream<(name: String, Level), any Error>
            func reset() async throws
            func count() async throws -> Count
            func move(_ x: Double, _ y: Double) async throws -> (width: Int, height: Int)
            func plan(_ trip: Trip) async throws
            func open(_ log: @escaping @Sendable (Bool) -> Void) async throws -> (any Book, [(any Sheet)?])
        }
        protocol Book: RemoteObject { func sheet(at place: Place) async throws -> any Sheet }
        protocol Sheet: RemoteObject { func each(_ body: (@Sendable (any Book, UUID) async throws -> Float?)?) async throws }
        struct Place: Codable { var row: UInt8 }
        typealias Count = Int
        struct Query: Codable { var text: String; var tags: [String: Set<Int>]?; var inner: [Query] }
        struct Hit: Codable { struct Span: Codable { var start: Int }; var span: Span; var kind: Kind; var note: Note }
        enum Kind: Codable { case word(String), phrase(words: Int) }
        enum Level: Int, Codable { case low = 1, high }
        struct Note: Codable { var text: String; func encode(to encoder: any Encoder) {} }
        struct Trip: Codable {
            var start: Date; var made = Date(); var title: String?; var stops: Page<Date>; var hours: Range<Date>
            var length: Metres; var height: Feet; var log: Log; var step: Step; var times: Table<Date>
        }
        struct Page<Item: Codable>: Codable { var items: [Item] }
        struct Metres: Codable { var value: Double }
        struct Feet: Codable { var value: Double }
        final class Log: Codable { var last: Date }
        enum Step: Codable { case wait(until: Date?) }
        typealias Table<Value> = [String: Value]
        enum Problem: Error, Codable { case busy }
        """

    func compare(_ edits: [String], from original: String = Self.original) throws -> InterfaceComparison {
        func build(_ source: String) throws -> InterfaceComparison.Build {
            let output = generate(["API": source + "\n" + definition()])
            try #require(output.report == [])
            func all<Value: Decodable>() -> [Value] {
                output.records.compactMap { try? JSONDecoder().decode(Value.self, from: Data($0.utf8)) }
            }
            return (all(), all())
        }
        var changed = original
        for index in stride(from: 0, to: edits.count, by: 2) {
            try #require(changed.contains(edits[index]))
            changed.replace(edits[index], with: edits[index + 1])
        }
        return InterfaceComparison(point: "My-Notes.p", old: try build(original), new: try build(changed))
    }

    @Test(arguments: [
        [], ["Query", "Search"], ["Span", "Range2"],
        ["var text: String; var tags", "var extra: Int?; var text: String; var tags"],
        ["var tags: [String: Set<Int>]?; ", ""],
        ["[String: Set<Int>]?", "Optional<Dictionary<String, Set<Swift.Int64>>>"],
        ["-> Count", "-> Int"], ["reset() async throws", "reset() async throws -> Int?"],
        ["(name: String, Level)", "(String, Level)"],
        ["low = 1, high", "least = 1, most = 2"], ["case busy", "case busy, gone"],
        ["func reset", "func added() async throws; func reset"],
        ["_ x: Double", "_ left: TimeInterval"], ["made = Date()", "made: Date"], ["Date()", "Date.now"],
        ["Item", "Element"], ["Table<Date>", "[String: Date]"], ["final class Log", "struct Log"],
        ["Sheet", "Leaf"], ["(Bool) -> Void", "(_ isDone: Swift.Bool) -> ()"], ["any Book", "Book"],
    ])
    func aHarmlessChangeBreaksNothing(edits: [String]) throws {
        let comparison = try compare(edits)
        #expect(comparison.breaks == [])
        #expect(comparison.unseen == ["Note"])
    }

    @Test(arguments: [
        (["func reset", "func clear"], "P.reset() has been removed"),
        (["limit: Int", "limit: Int32"], "the parameter 'limit' of P.find(_:limit:) was Int and is Int32"),
        (["-> [Hit]", "-> [Hit]?"], "the result of P.find(_:limit:) was [Hit] and is [Hit]?"),
        (["reset() async throws", "reset() async throws -> Int"], "the result of P.reset() was Void and is Int"),
        (
            ["Count = Int", "Count = String"],
            "the result of P.count() is still Count, which now stands for another type"
        ),
        (["var start: Int", "var start: Int; var end: Int"], "Hit.Span.end is new and not optional"),
        (["var text: String; var tags", "var tags"], "Query.text has been removed"),
        (["Set<Int>]?", "Set<Int>]"], "Query.tags was [String: Set<Int>]? and is [String: Set<Int>]"),
        (["phrase(words: Int)", "phrase(words: Int), other"], "the case Kind.other is new"),
        (["word(String), ", ""], "the case Kind.word has been removed"),
        (["word(String)", "word(Int)"], "Kind.word._0 was String and is Int"),
        (["low = 1, high", "low = 1"], "the case Level.high (2) has been removed"),
        (
            ["Level: Int, Codable { case low = 1", "Level: String, Codable { case low"],
            "Level was an enum of Int and is an enum of String"
        ),
        (["var title", "var heading"], "Trip.title seems to have been renamed heading"),
        (["var title: String?", "var number: Int?"], "Trip.title seems to have been renamed number"),
        (["until:", "till:"], "Step.wait.until seems to have been renamed till"),
        (["start: Date", "start: Double"], "Trip.start was Date and is Double"),
        (["_ x: Double", "_ x: Date"], "the parameter 'x' of P.move(_:_:) was Double and is Date"),
        (["made = Date()", "made = 0.0"], "Trip.made was Date and is Double"),
        (["Page<Date>", "Page<TimeInterval>"], "Trip.stops was Page<Date> and is Page<TimeInterval>"),
        (["Table<Date>", "Table<Double>"], "Trip.times was Table<Date> and is Table<Double>"),
        (["var items", "var first: Item; var items"], "Page.first is new and not optional"),
        (["Range<Date>", "Range<Double>"], "Trip.hours was Range<Date> and is Range<Double>"),
        (["Range<Date>", "ClosedRange<Date>"], "Trip.hours was Range<Date> and is ClosedRange<Date>"),
        (["last: Date", "last: Double"], "Log.last was Date and is Double"),
        (["length: Metres", "length: Feet"], "Trip.length was Metres and is Feet"),
        (["Set<Int>", "[Int]"], "Query.tags was [String: Set<Int>]? and is [String: [Int]]?"),
        (["_ x: Double, _ y", "_ y: Double, _ x"], "the parameter 'x' of P.move(_:_:) has moved"),
        (["width: Int, height", "height: Int, width"], "the result of P.move(_:_:) was (width: Int, height: Int)"),
        (["low = 1, high", "low = 1, high = 3"], "the case Level.high (2) now has the raw value 3"),
        (["func sheet", "func leaf"], "Book.sheet(at:) has been removed"),
        (["row: UInt8", "row: Int8"], "Place.row was UInt8 and is Int8"),
        (["-> any Sheet", "-> any Book"], "the result of Book.sheet(at:) was any Sheet and is any Book"),
        (["-> any Sheet", "-> Place"], "the result of Book.sheet(at:) was any Sheet and is Place"),
        (
            ["(Bool) -> Void", "(Int) -> Void"],
            "the parameter 'log' of P.open(_:) was (Bool) -> Void and is (Int) -> Void"
        ),
        (["(Bool) -> Void", "(Bool) async throws -> Void"], "the parameter 'log' of P.open(_:) was"),
        (["-> Float?", "-> Float"], "the parameter 'body' of Sheet.each(_:) was"),
        (["-> Float?", "-> Void"], "the parameter 'body' of Sheet.each(_:) was"),
        (["Problem", "Trouble"], "the error Problem has been removed or renamed"),
    ])
    func aBreakingChangeIsNamed(edits: [String], expected: String) throws {
        let breaks = try compare(edits).breaks
        #expect(breaks.count == 1 && breaks[0].hasPrefix(expected), "\(breaks)")
    }

    @Test func reorderingAnEnumChangesWhatItsRawValuesMean() throws {
        #expect(
            try compare(["low = 1, high", "high = 1, low"]).breaks == [
                "the case Level.low (1) now has the raw value 2", "the case Level.high (2) now has the raw value 1",
            ])
    }

    @Test func aTypeWithItsOwnCodingIsComparedAsFarAsItCanBe() throws {
        let notes = try compare(["Note: Codable { var text: String", "Note: Codable { var text: UUID"]).notes
        #expect(notes == ["Note.text was String and is UUID, which the type's own coding must allow for"])

        let wrapped = Self.original.replacing(
            "Feet: Codable { var value: Double", with: "Feet: Codable, RawRepresentable { var rawValue: Double")
        #expect(try compare([], from: wrapped).breaks == [])
        #expect(
            try compare(["rawValue: Double", "rawValue: Date"], from: wrapped).breaks
                == ["Feet.rawValue was Double and is Date"])
    }

    @Test func renamingATypeBreaksAnOverloadedMethod() throws {
        let breaks = try compare([
            "Query", "Search", "func reset", "func find(_ id: Int, limit: Int) async throws; func reset",
        ]).breaks
        #expect(breaks == ["P.find(_:limit:) of type (Query,Int)->[Hit] has been removed"])
    }

    @Test func anInferredOrForeignTypeIsNotSeenInto() throws {
        let comparison = try compare([
            "var start: Int", "var start = first()", "var note: Note", "var note: Other.Note2",
        ])
        #expect(comparison.breaks == [])
        #expect(comparison.unseen == ["Hit.Span.start, whose type is inferred", "Note", "Other.Note2"])
    }
}

@Test func onlyAChangeOfConfinementStrandsAHost() {
    var old = Policy()
    old.permissions = [Permission(.network, reason: "a"), Permission(.readPath, "/a", reason: "a")]
    var new = old
    new.resources.memoryBytes = 1100 << 20
    new.callTimeoutMilliseconds = 1
    new.lifecycle = .perCall
    new.permissions = [Permission(.readPath, "/a", reason: "b"), Permission(.network, reason: "b")]
    #expect(old.strandingChanges(to: new) == [] && old.confinement == new.confinement)
    new.permissions[0].subject = "/b"
    new.sandbox = .unconfined
    #expect(
        old.strandingChanges(to: new) == [
            "its sandbox is now unconfined", "it may now read /b", "it may no longer read /a",
        ])
    #expect(old.confinement != new.confinement)
}
