import BulkheadGenerator
import BulkheadManifest
import Foundation
import Testing

@Suite struct OutputTests {
    /// Scripts/generate rewrites the expected file.
    @Test func aRealisticPointGivesTheCommittedStubs() throws {
        let folder = "Tests/BulkheadGeneratorTests/Golden"
        let output = generate(
            ["NotesAPI": try contents("\(folder)/NotesAPI.swift.txt")],
            manifest: try contents("\(folder)/Package.swift.txt"))
        let both = try #require(output.source) + "\n" + output.coders
        if ProcessInfo.processInfo.environment["BULKHEAD_REWRITE_EXPECTED"] != nil {
            try both.write(
                to: checkout.appending(path: "\(folder)/Expected.swift.txt"), atomically: true, encoding: .utf8)
        }
        #expect(try both == contents("\(folder)/Expected.swift.txt"))
    }

    @Test func everyAttributeReachesTheRecord() throws {
        let body = #"""
            Name("p")
            AppExtensionPoint.EnhancedSecurity(true)
            ReadPath("/a \"b\"\n\\", reason: #"50% of $HOME"#)
            MemoryLimit(mebibytes: 1_024)
            MessageLimit(mebibytes: 0x10)
            NestingLimit(levels: 9)
            CallWindow(calls: 7)
            IdleTimeout(.seconds(0.25))
            CallTimeout(Duration.milliseconds(1500))
            UserInterface(false)
            Scope(restriction: .application)
            """#
        var expected = PointRecord(bundleIdentifier: "My-Notes", name: "p", module: "API")
        expected.policy.sandbox = .enhanced
        expected.policy.permissions = [Permission(.readPath, "/a \"b\"\n\\", reason: "50% of $HOME")]
        expected.policy.resources.memoryBytes = 1 << 30
        (expected.policy.limits.messageBytes, expected.policy.limits.nesting, expected.policy.limits.windowCalls) = (
            16 << 20, 9, 7
        )
        (expected.policy.idleTimeoutMilliseconds, expected.policy.callTimeoutMilliseconds) = (250, 1500)
        #expect(generate(["API": definition(body)]).records == [expected.json])
    }

    @Test(arguments: ["\r\n", "\r", "\n\t"])
    func lineEndingsAndAByteOrderMarkChangeNothing(ending: String) {
        let source = "/// Doc.\nprotocol\n`P` {\nfunc f( a : [ Int ] /* b */ )\nasync throws\n}\n" + definition()
        let manifest = "#if BULKHEAD\nBundleIdentifier(\"a\")\n#endif\n"
        let plain = generate(["API": source], manifest: manifest)
        let varied = generate(
            ["API": "\u{FEFF}" + source.replacing("\n", with: ending)],
            manifest: "\u{FEFF}" + manifest.replacing("\n", with: ending))
        #expect(plain.records.count == 2 && varied.source == plain.source)
    }

    @Test func conditionsAreRepeatedAroundRecords() throws {
        let body = "Name(\"p\")\n#if DEBUG\nUnconfined(reason: \"r\")\n#elseif A && !B\nEnhancedSecurity()\n#endif\n"
        let output = generate(["API": definition(body)])
        let conditions = try #require(output.source).split(separator: "\n").filter { $0.hasPrefix("#if") }
        #expect(conditions == ["#if DEBUG", "#if !(DEBUG) && (A) && !(B)", "#if !(DEBUG) && !(A && !B)"])
        #expect(
            zip(output.records, ["unconfined", "enhanced", "standard"]).allSatisfy {
                $0.contains(#""sandbox":"\#($1)""#)
            })
    }

    @Test func alternativesAreNotDuplicates() {
        let output = generate([
            "API": "#if A\n\(definition(#"Name("p")"#))\n#else\n\(definition(#"Name("p")"#))\n#endif"
        ])
        #expect(output.report == [] && output.records.count == 2)
    }

    @Test func aManifestsDefinitionGoesToOneTarget() {
        let manifest =
            "#if os(Linux)\n#if BULKHEAD\n\(definition())\n\(definition(#"Name("q"); Target("Host")"#, as: "q"))\n#endif\n#endif"
        let targets: KeyValuePairs = ["API": "public protocol P {}", "Host": ""]
        let (api, host) = (generate(targets, manifest: manifest, for: "API"), generate(targets, manifest: manifest))
        #expect(api.source?.contains("struct PClient") == true && api.source?.contains("static var q") == false)
        #expect(host.source?.contains("PClient") == false && host.source?.contains("static var q") == true)
    }

    @Test(arguments: [
        "@main struct H: PExtension {}", "@main actor H {}\nextension H: API.PExtension {}",
        "protocol Mine: PExtension {}\n@main final class H: Mine {}", "struct H: PExtension {}\nawait H.main()",
        "@main struct H: AppExtension { @AppExtensionPoint.Bind var a: AppExtensionPoint { .init(host: \"My-Notes\", name: \"p\") } }"
            .replacing(".init", with: "AppExtensionPoint.Identifier"),
    ])
    func aHelperIsBound(source: String) {
        let expected = BindingRecord(
            point: "My-Notes.p", bundleIdentifier: "My-Notes.Helper", name: "Helper", resources: [])
        #expect(
            generate(["API": "public protocol P {};" + definition(), "Helper": source], kind: .executable).records == [
                expected.json
            ])
    }

    /// Among overloads the signature chooses, so a spelling that needs no carrier must reach the wire as it is.
    @Test(arguments: [
        ("Optional<Int>", "Optional<Int>"), ("Swift.Array<Int?>", "Swift.Array<Int?>"),
        ("Dictionary<String, List<Int>>", "Dictionary<String,List<Int>>"), ("Same<Int>", "Same<Int>"),
        ("Tag<Int>", "Tag<Int>"), ("Array<Substring>", "Array<Substring>"),
        ("Nothing", "Void"), ("Same<()>", "Void"), ("(Swift.Void)", "Void"),
        ("Optional<(Int, Int)>", "(Int,Int)?"), ("Swift.Array<Pair<Int>>", "[(Int,Int)]"),
        ("List<Pair<List<T>>>", "[(List<T>,List<T>)]"), ("Box<Int>.Two", "(Int,Int)"),
        ("Dictionary<Int, Feed<Pair<Int>, Failure>>", "[Int:AsyncThrowingStream<(Int,Int),Error>]"),
    ])
    func aResultHasItsSignature(type: String, signature: String) {
        let source = """
            typealias List<T> = [T]; typealias Pair<T> = (T, T); typealias Same<T> = T; typealias Nothing = Void
            typealias Feed<T, E: Error> = AsyncThrowingStream<T, E>; typealias Failure = any Error
            typealias Tag<T> = Box<(T, tag: ())>; struct T: Codable {}; extension Substring: @retroactive Codable {}
            struct Box<Element>: Codable { typealias Two = (Element, Element) }
            protocol P { func f() async throws -> \(type) }
            """
        let output = generate(["API": source + "\n" + definition()])
        #expect(output.report == [])
        #expect(output.source?.firstMatch(of: /signature: "(.*?)"/).map { String($0.1) } == "()->\(signature)")
    }

    @Test func anErrorTypeThatTheFileCannotSeeIsNotMeant() {
        let interface =
            "protocol P { func f() async throws(Error) -> AsyncThrowingStream<Int, Error> }\n" + definition()
        #expect(generate(["Other": "public enum Error {}", "API": interface]).report == [])
    }

    @Test func parametersAreDescribedUnderDifferentNames() {
        let records = generate(["API": "protocol P { func g(_ argument2: Int, _: Int) async throws }\n" + definition()])
            .records
        #expect(records[1].contains(#"[{"name":"argument2","type":"Int"},{"name":"argument2_","type":"Int"}]"#))
    }

    @Test func aHostWithAStandInIsNotAHelper() {
        let host = "struct Mock: PExtension {}\n@main struct Host { @Bind var other: Int { 1 } }"
        let output = generate(["API": "public protocol P {};" + definition(), "Host": host], kind: .executable)
        #expect(output.report == [] && output.records == [])
    }
}
