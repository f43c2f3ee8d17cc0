internal import BulkheadManifest
internal import SwiftSyntax

/// An extension point as it is declared. A declaration with `#if` inside yields one for each combination.
struct Definition {
    let use: BuilderUse
    unowned let file: SourceFile
    let condition: Condition
    /// Of its `Name`.
    let location: Location
    let name: String
    private(set) var scope: PointRecord.Scope = .application
    private(set) var policy: Policy = Policy()
    private(set) var interface: (path: [String], location: Location)?
    private(set) var hostInterface: (path: [String], location: Location)?
    private(set) var target: (name: String, location: Location)?

    private static let repeatable: [String] = Permission.attributes + ["SignedBy"]
    private static let attributes: [String] = [
        "Interface", "HostInterface", "EnhancedSecurity", "Unconfined", "MemoryLimit", "CPULimit",
        "OpenFileLimit", "FileSizeLimit", "ThreadLimit", "ProcessLimit", "TemporaryDiskLimit", "IdleTimeout",
        "CallTimeout", "StreamGrace",
        "MessageLimit", "NestingLimit", "DescriptorLimit", "BufferLimit", "CallWindow", "StreamWindow", "Lifecycle",
        "ForkFromTemplate", "Scope", "Target", "UserInterface",
    ]

    static func parse(_ use: BuilderUse, in file: SourceFile, problems: Problems) -> [Definition] {
        guard
            let variants = problems.catching({ () throws(Problem) in
                try use.variants(in: file, example: "Name(\"analyzer\")")
            })
        else { return [] }
        return variants.compactMap { items, condition in
            let calls = items.compactMap { item in
                problems.catching { () throws(Problem) in try Self.call(item, in: file) }
            }
            guard calls.count == items.count else { return nil }
            var definition = problems.catching { () throws(Problem) in
                try Definition(use, file: file, condition: condition, first: calls.first)
            }
            var seen: Set<String> = ["Name"]
            for call in calls.dropFirst() {
                problems.catching { () throws(Problem) in
                    guard seen.insert(call.name).inserted || repeatable.contains(call.name) else {
                        throw call.problem("'\(call.name)' appears twice in this definition; remove one")
                    }
                    try definition?.apply(call)
                }
            }
            problems.catching { () throws(Problem) in try definition?.finish(calls) }
            return definition
        }
    }

    private static func call(_ item: CodeBlockItemSyntax, in file: SourceFile) throws(Problem) -> BuilderCall {
        if let call = BuilderCall(item, in: file) { return call }
        throw file.problem(
            "a definition is read at build time and can't run code; write only attributes such as EnhancedSecurity(), "
                + "and use #if to choose between them", at: item)
    }

    private init(_ use: BuilderUse, file: SourceFile, condition: Condition, first: BuilderCall?) throws(Problem) {
        guard let first, first.name == "Name" else {
            let message = "a definition must start with its name; write Name(\"analyzer\") as its first line"
            throw first?.problem(message) ?? file.problem(message, at: use.syntax)
        }
        try first.requireLabels(["_"], example: "Name(\"analyzer\")")
        (self.use, self.file, self.condition) = (use, file, condition)
        (name, location) = (try first.identifier(), first.location)
    }

    private mutating func apply(_ call: BuilderCall) throws(Problem) {
        switch call.name {
        case "Interface":
            interface = (try call.typePath(), call.location)
        case "HostInterface":
            hostInterface = (try call.typePath(), call.location)
        case "Target":
            try call.requireLabels(["_"], example: "Target(\"NotesAPI\")")
            target = (try call.string(), call.location)
        case "EnhancedSecurity":
            if try call.flag() { try setSandbox(.enhanced, by: call) }
        case "Unconfined":
            try call.requireLabels(["reason"], example: "Unconfined(reason: \"why it needs no sandbox\")")
            policy.unconfinedReason = try call.reason()
            try setSandbox(.unconfined, by: call)
        case "SignedBy":
            try call.requireLabels(["_"], example: "SignedBy(\"ed25519:…\")")
            let key = try call.string()
            guard key.isSigningKey else {
                throw call.problem("\(key.debugDescription) is not a public key; write what `bulkhead keygen` prints")
            }
            policy.signingKeys = (policy.signingKeys ?? []) + [key]
        case "CollectsData", "TrackingHost":
            throw call.problem(
                "'\(call.name)' is for a helper to say; move it to a @Declaration in the helper's target")
        case "Lifecycle":
            try policy.applyLifecycle(call)
        case "ForkFromTemplate":
            try call.requireLabels([], example: "ForkFromTemplate()")
            policy.forksFromTemplate = true
        case "Scope":
            try call.requireLabels([], ["restriction"], example: "Scope(restriction: .application)")
            guard !call.labels.isEmpty, try call.choice("restriction", among: ["application", "none"]) == "none" else {
                return
            }
            scope = .open
        case "UserInterface":
            guard try call.flag() else { return }
            throw call.problem("a helper can't draw an interface on Linux; write UserInterface(false), or remove it")
        default:
            if let permission = try Permission(call) { return try policy.permissions.add(permission, from: call) }
            guard try !policy.applyLimit(call) else { return }
            throw call.problem(
                "'\(call.name)' is not an attribute of an extension point; write one of "
                    + (Self.attributes + Self.repeatable).joined(separator: ", "))
        }
    }

    /// What depends on several attributes.
    private mutating func finish(_ calls: [BuilderCall]) throws(Problem) {
        for call in calls {
            guard let permission = try? Permission(call) else { continue }
            if policy.lifecycle == .shared, permission.needsOwnHelper {
                throw call.problem("a helper that is shared has no one host to give it this; remove Lifecycle(.shared)")
            }
            if policy.sandbox == .enhanced, permission.kind == .programFolder {
                throw call.problem("EnhancedSecurity() forbids running programs; remove one or the other")
            }
            if scope != .open, permission.subject == "*" {
                throw call.problem("\"*\" is for a point that is open to others' extensions; name each host")
            }
        }
        for call in calls where call.name == "ForkFromTemplate" {
            if policy.sandbox == .unconfined {
                throw call.problem("only a sandbox can keep forks apart; remove this or Unconfined(reason:)")
            }
            if [.perHost, .shared].contains(policy.lifecycle) {
                throw call.problem(
                    "this is for a point that has many processes; add Lifecycle(.perCall), .perClient or .pool(size:)")
            }
        }
        for call in calls where call.name == "ProcessLimit" && policy.sandbox != .standard {
            throw call.problem("this is for the default sandbox, whose helpers run programs; use ThreadLimit here")
        }
        for call in calls where call.name == "TemporaryDiskLimit" && !policy.hasTemporaryFolder {
            throw call.problem(
                "this helper has no temporary folder to limit; that takes the default sandbox, or EnhancedSecurity() "
                    + "with TemporaryFolder(reason:)")
        }
        // A client's own helper holds that client's state.
        if policy.lifecycle == .perClient, !calls.contains(where: { $0.name == "IdleTimeout" }) {
            policy.idleTimeoutMilliseconds = .max
        }
        guard !calls.contains(where: { $0.name == "Interface" }) else { return }
        for call in calls where call.name == "HostInterface" || (call.name == "Lifecycle" && policy.pool != nil) {
            throw call.problem("this works only with generated clients; add Interface(…) to the definition")
        }
    }

    private mutating func setSandbox(_ level: SandboxLevel, by call: BuilderCall) throws(Problem) {
        guard policy.sandbox == .standard else {
            throw call.problem("a point can't have both EnhancedSecurity() and Unconfined(reason:); remove one")
        }
        policy.sandbox = level
    }
}

extension BuilderUse {
    /// The statements of its body, under each condition that its `#if`s allow.
    func variants(
        in file: SourceFile, example: String
    ) throws(Problem) -> [(items: [CodeBlockItemSyntax], condition: Condition)] {
        try file.requireWellFormed(syntax)
        guard let body else {
            throw file.problem(
                "this must be a computed property; write ': AppExtensionPoint { \(example) }'", at: syntax)
        }
        return body.variants.filter { !$0.condition.excludes(condition) }.map { ($0.items, condition + $0.condition) }
    }
}
