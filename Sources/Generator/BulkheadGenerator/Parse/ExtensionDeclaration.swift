internal import BulkheadManifest
internal import SwiftSyntax

/// What a helper says of itself with `@Declaration`: the permissions that it asks for, and what it does with data.
struct ExtensionDeclaration {
    private let condition: Condition
    private let location: Location
    private var permissions: [Permission] = []
    private var locations: [Location] = []
    private var collects: [DataUse] = []
    private var trackingHosts: [String] = []

    /// The module's one declaration, if it has one and that can be read.
    static func find(in module: Module, isHelper: Bool, problems: Problems) -> ExtensionDeclaration? {
        let uses = module.files.flatMap { file in file.declarations.extensionDeclarations.map { ($0, file) } }
        for (use, file) in uses.dropFirst(isHelper ? 1 : 0) {
            let advice =
                isHelper
                ? "this target already has a @Declaration; merge the two"
                : "@Declaration has no effect here; move it to the executable target that serves the point"
            problems.add(file.problem(advice, at: use.syntax))
        }
        guard isHelper, let (use, file) = uses.first else { return nil }
        return problems.catching { () throws(Problem) in try ExtensionDeclaration(use, in: file, problems: problems) }
    }

    private init(_ use: BuilderUse, in file: SourceFile, problems: Problems) throws(Problem) {
        (condition, location) = (use.condition, file.location(of: use.syntax))
        let variants = try use.variants(in: file, example: "StateFolder(reason: \"why\")")
        guard variants.count == 1 else { throw Problem(message: Self.conditionAdvice, location: location) }
        for item in variants[0].items {
            problems.catching { () throws(Problem) in
                guard let call = BuilderCall(item, in: file) else {
                    throw file.problem(
                        "a declaration is read at build time and can't run code; write only permissions, CollectsData "
                            + "and TrackingHost", at: item)
                }
                try apply(call)
            }
        }
    }

    private static let conditionAdvice: String = "a helper declares the same in every build; remove the #if"

    private mutating func apply(_ call: BuilderCall) throws(Problem) {
        switch call.name {
        case "CollectsData":
            try call.requireLabels(["_", "reason"], example: "CollectsData(.diagnostics, reason: \"why\")")
            collects.append(DataUse(kind: try call.choice("_", among: DataUse.kinds), reason: try call.reason()))
        case "TrackingHost":
            try call.requireLabels(["_"], example: "TrackingHost(\"metrics.example.org\")")
            let host = try call.string().lowercased()
            guard host.isHostName else {
                throw call.problem("\(host.debugDescription) is not a host; write its name alone")
            }
            trackingHosts.append(host)
        default:
            guard let permission = try Permission(call) else {
                let names = (Permission.attributes + ["CollectsData", "TrackingHost"]).joined(separator: ", ")
                throw call.problem("'\(call.name)' is not for a helper to declare; write one of \(names)")
            }
            try permissions.add(permission, from: call)
            locations.append(call.location)
        }
    }

    /// The host's definition decides. Checking against this target's copy of it only tells the author sooner.
    func complete(_ record: inout BindingRecord, of binding: Binding, points: [Point], problems: Problems) {
        if condition.given(binding.condition) != .always { problems.error(Self.conditionAdvice, at: location) }
        let known = points.map(\.record).filter { $0.identifier == binding.point }
        for (permission, location) in zip(permissions, locations) {
            record.permissions = [permission]
            guard !known.isEmpty, !known.contains(where: { (try? $0.policy(for: record)) != nil }) else { continue }
            let allowed = known[0].policy.permissions.map(\.action).joined(separator: "; ")
            problems.error(
                "'\(binding.point)' doesn't let a helper \(permission.action). "
                    + (allowed.isEmpty ? "It allows no permissions" : "It lets one \(allowed)"), at: location)
        }
        record.permissions = permissions
        record.collects = collects.isEmpty ? nil : collects
        record.trackingHosts = trackingHosts.isEmpty ? nil : trackingHosts
    }
}
