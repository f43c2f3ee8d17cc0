internal import BulkheadManifest
internal import BulkheadSyntax
internal import SwiftSyntax

/// What a package says under `#if BULKHEAD` in Package.swift. The compiler never checks that block, so all of it is
/// checked here.
struct ManifestBlock {
    /// What follows the name of a target that `lacksPlugins`.
    static let pluginAdvice: String =
        #"which doesn't use the plugin; add plugins: [.plugin(name: "BulkheadPlugin", package: "bulkhead")] to that target"#
    private static let flag: Condition = Condition(terms: [Condition.Term(text: "BULKHEAD")])

    private(set) var bundleIdentifier: String
    private(set) var definitions: [Definition] = []
    private(set) var imports: [Import] = []
    private(set) var hasBundleIdentifier: Bool = false
    private let file: SourceFile

    init(of package: Package, problems: Problems) {
        file = package.manifest
        bundleIdentifier = package.name.asIdentifier
        guard file.mentions("BULKHEAD") else { return }
        for (item, condition) in file.syntax.statements.flattened() {
            problems.catching { () throws(Problem) in try add(item, under: condition, problems: problems) }
        }
    }

    /// Whether the manifest declares this target in the usual way and plainly gives it no plugins.
    func lacksPlugins(_ target: String) -> Bool {
        file.syntax.tokens(viewMode: .sourceAccurate).contains { token in
            guard ["target", "executableTarget", "testTarget"].contains(token.text),
                let call = token.parent?.parent?.parent?.as(FunctionCallExprSyntax.self),
                call.parent?.parent?.parent?.parent?.as(LabeledExprSyntax.self)?.label?.text == "targets",
                call.arguments.first?.expression.singleLine == "\"\(target)\""
            else { return false }
            // A loop after the declaration may add them.
            return !call.arguments.contains { $0.label?.text == "plugins" } && !file.mentions(".plugins")
        }
    }

    private mutating func add(_ item: CodeBlockItemSyntax, under whole: Condition, problems: Problems) throws(Problem) {
        let condition = whole.given(Self.flag)
        guard condition != whole else {
            let words = whole.terms.filter { !$0.isNegated }.flatMap { $0.text.split { !$0.isLetter && $0 != "_" } }
            guard words.contains("BULKHEAD") else { return }
            throw file.problem("this block's condition can't be followed; write '#if BULKHEAD' alone", at: item)
        }
        try file.requireWellFormed(item)
        if let syntax = item.item.as(ImportDeclSyntax.self) {
            imports.append(Import(syntax: syntax, condition: condition))
        } else if let call = BuilderCall(item, in: file), call.name == "BundleIdentifier" {
            guard !hasBundleIdentifier else {
                throw call.problem("the package already has a BundleIdentifier; remove one")
            }
            try call.requireLabels(["_"], example: "BundleIdentifier(\"org.example.app\")")
            (bundleIdentifier, hasBundleIdentifier) = (try call.identifier(), true)
        } else if let group = item.item.as(ExtensionDeclSyntax.self),
            group.extendedType.namePath?.last == "AppExtensionPoint"
        {
            for (member, _) in group.memberBlock.members.flattened() {
                guard var use = file.declarations.definitions.first(where: { $0.syntax.id == member.id }) else {
                    problems.add(
                        file.problem("only @Definition properties can be here; move this to a source file", at: member))
                    continue
                }
                use.condition = use.condition.given(Self.flag)
                definitions += Definition.parse(use, in: file, problems: problems)
            }
        } else {
            throw file.problem(
                "only BundleIdentifier(\"…\"), imports and 'extension AppExtensionPoint { @Definition … }' can be under "
                    + "#if BULKHEAD; move this to a source file", at: item)
        }
    }
}
