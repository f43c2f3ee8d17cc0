import BulkheadGenerator
import BulkheadManifest
import Testing

@Suite struct PermissionTests {
    static let manifest = "#if BULKHEAD\nBundleIdentifier(\"org.example\")\n#endif"
    static let pins = ["A", "B", "C"].map { String(repeating: $0, count: 43) + "=" }

    func helper(declaring statements: String, allowed: String = #"ReadPath("/usr/share", reason: "r")"#)
        -> Generator.Output
    {
        let point = definition("Name(\"p\"); Interface(P.self); Scope(restriction: .none); \(allowed)")
        let declaration = "extension AppExtensionPoint { @Declaration static var d: Declaration {\n\(statements)\n} }"
        return generate(
            ["API": "public protocol P {}\n\(point)", "Helper": "@main struct H: PExtension {}\n\(declaration)"],
            manifest: Self.manifest, kind: .executable)
    }

    @Test func aDeclarationIsEmbeddedInTheBinding() {
        let output = helper(
            declaring:
                #"ReadPath("/usr/share/dict", reason: "words"); CollectsData(.usage, reason: "u"); TrackingHost("A.org")"#
        )
        #expect(output.report == [])
        #expect(
            output.records == [
                #"{"bundleIdentifier":"org.example.Helper","collects":[{"kind":"usage","reason":"u"}],"name":"Helper","#
                    + #""permissions":[{"kind":"readPath","reason":"words","subject":"/usr/share/dict"}],"#
                    + #""point":"org.example.p","resources":[],"trackingHosts":["a.org"]}"#
            ])
    }

    @Test(arguments: [
        (#"Network(reason: "r")"#, "doesn't let a helper use the whole network. It lets one read /usr/share"),
        (#"ReadPath("/usr/share/../../etc", reason: "r")"#, "has '..' in it"),
        (#"EnvironmentVariable("LD_PRELOAD", reason: "r")"#, "the launcher's to set"),
        (#"FetchHost("https://a.org", reason: "r")"#, "write its name alone"),
        (#"FetchHost("a.org", pins: ["x", "y"], reason: "r")"#, "is not a pin"),
        (#"Credential("../x", reason: "r")"#, "not the name of a credential"),
        (#"StateFolder(reason: " ")"#, "empty reason"),
        ("EnhancedSecurity()", "is not for a helper to declare"),
        (#"CollectsData(.everything, reason: "r")"#, ".diagnostics"),
    ])
    func aStatementThatCannotHoldIsAnErrorAtItsLine(statement: String, advice: String) {
        let report = helper(declaring: statement).report
        #expect(report.count == 1 && report[0].hasPrefix("/Helper.swift:3") && report[0].contains(advice), "\(report)")
    }

    @Test(arguments: [
        ("Scope(restriction: .none)", "add BundleIdentifier"),
        (#"FetchHost("*", reason: "r")"#, "name each host"),
        (#"Lifecycle(.shared); ChosenFolder(reason: "r")"#, "remove Lifecycle(.shared)"),
        (#"EnhancedSecurity(); ProgramFolder("/opt/a", reason: "r")"#, "forbids running programs"),
        (#"Lifecycle(.shared); ChosenFile("a", reason: "r")"#, "remove Lifecycle(.shared)"),
        (#"ChosenFile("a", reason: "r"); ChosenFolder("a", reason: "r")"#, "rename one"),
        (#"ChosenFile("a=b", reason: "r")"#, "can't name a chosen path"),
        (#"ChosenFile("a-b", reason: "r")"#, "can't name a chosen path"),
        (#"ChosenFile("", reason: "r")"#, "can't name a chosen path"),
        ((1...9).map { #"ChosenFile("f\#($0)", reason: "r")"# }.joined(separator: "; "), "can have 8"),
        (#"SignedBy("abc")"#, "bulkhead keygen"),
        (#"Network(reason: "r"); Network(reason: "s")"#, "appears twice"),
        (#"TrackingHost("a.org")"#, "move it to a @Declaration"),
    ])
    func aDefinitionThatCannotHoldIsAnError(attributes: String, advice: String) {
        let report = generate(["API": definition("Name(\"p\"); \(attributes)")]).report
        #expect(report.count == 1 && report[0].contains(advice), "\(report)")
    }

    @Test func anExtensionWithNoBundleIdentifierIsWarned() {
        let point = definition(#"Name("p"); Interface(P.self); Scope(restriction: .none)"#)
        let files = [
            "/sdk/Package.swift": Self.manifest, "/API.swift": "public protocol P {}\n\(point)", "/Package.swift": "",
            "/Helper.swift": "@main struct H: PExtension {}",
        ]
        let api = Plan.Target(name: "API", module: "API", kind: .library, sources: ["/API.swift"], dependencies: [])
        let helper = Plan.Target(
            name: "Helper", module: "Helper", kind: .executable, sources: ["/Helper.swift"], dependencies: ["API"])
        let packages = [
            Plan.Package(name: "Mine", manifest: "/Package.swift", targets: [helper]),
            Plan.Package(name: "SDK", manifest: "/sdk/Package.swift", targets: [api]),
        ]
        let report = Generator.generate(Plan(module: "Helper", packages: packages)) { Array(files[$0]!.utf8) }.report
        #expect(
            report.count == 1
                && report[0].contains("warning: this extension is installed and approved as 'Mine.Helper'"))
    }

    @Test func aDeclarationOutsideAHelperIsAnError() {
        let report = generate(["API": "extension AppExtensionPoint { @Declaration static var d: Declaration {} }"])
            .report
        #expect(report.count == 1 && report[0].contains("has no effect here"))
    }

    func grant(_ asked: Permission, from allowed: Permission...) -> Permission? {
        var point = PointRecord(bundleIdentifier: "a", name: "b", module: "M")
        var binding = BindingRecord(point: "a.b", bundleIdentifier: "c", name: "C", resources: [])
        (point.policy.permissions, binding.permissions) = (allowed, [asked])
        return try? point.policy(for: binding).permissions.first
    }

    @Test(arguments: [
        ("/srv/a", "/srv/a/", "/srv/a"), ("/srv/a", "//srv/./a//b/c", "/srv/a/./b/c"), ("~/", "~/b", "~/./b"),
        ("/", "/b", "//./b"),
        ("/srv/a", "/srv/ab", nil), ("/srv/a", "/srv", nil), ("/srv/a", "/srv/a/../b", nil), ("/", "~/b", nil),
        ("~/a", "/~/a", nil),
        ("/srv/caf\u{E9}", "/srv/cafe\u{301}", nil),
    ])
    func aPathIsGrantedOnlyBeneathThePoints(allowed: String, asked: String, rule: String?) {
        var claim = Permission(.readPath, asked, reason: "r")
        claim.within = asked
        #expect(grant(claim, from: Permission(.readPath, allowed, reason: "r"))?.rulePath == rule)
    }

    @Test func readingIsLessThanWriting() {
        let (read, write) = (Permission(.readPath, "/a", reason: "r"), Permission(.writePath, "/a", reason: "r"))
        #expect(grant(read, from: write)?.kind == .readPath)
        #expect(grant(write, from: read) == nil)
    }

    @Test func aHostsPinsAndEncryptionCannotBeShed() {
        func host(_ name: String, pins: ArraySlice<String>? = nil, isPlain: Bool? = nil) -> Permission {
            var permission = Permission(.fetchHost, name, reason: "r")
            (permission.pins, permission.allowsPlainHTTP) = (pins.map(Array.init), isPlain)
            return permission
        }
        let (any, pinned) = (host("*", isPlain: true), host("a.org", pins: Self.pins[..<2]))
        #expect(grant(host("a.org"), from: any, pinned)?.pins == pinned.pins)
        #expect(grant(host("a.org", pins: Self.pins[1...]), from: any, pinned) == nil)
        #expect(grant(host("a.org", isPlain: true), from: any, pinned) == nil)
        #expect(grant(host("b.org", isPlain: true), from: any, pinned) != nil)
        #expect(grant(host("b.org", isPlain: true), from: host("*")) == nil)
        #expect(grant(host("*"), from: any) == nil)
    }
}
