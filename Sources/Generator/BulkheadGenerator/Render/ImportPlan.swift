internal import BulkheadSyntax
internal import SwiftSyntax

/// The generated file's imports. Each needs just the right access: too little and public stubs can't use the module;
/// too much and the compiler warns that it is unused; and an explicit or implicit level can clash with another file's.
struct ImportPlan {
    private struct Entry {
        /// As in `Foundation` or `struct Foundation.Data`.
        var subject: String
        var module: String
        var attributes: [Attribute]
        var condition: Condition
        var level: Access
    }

    private let target: Module
    private let workspace: Workspace
    private var entries: [Entry] = []
    /// Modules that the user imports plainly and that may or may not be used in public. They stay plain.
    private var unsure: Set<String> = []

    init(target: Module, workspace: Workspace) { (self.target, self.workspace) = (target, workspace) }

    mutating func require(_ module: String, at level: Access, when condition: Condition, spi: [Attribute] = []) {
        guard module != target.name else { return }
        add(Entry(subject: module.asName, module: module, attributes: spi, condition: condition, level: level))
    }

    /// Repeats one of the user's imports.
    mutating func require(_ source: Import, at level: Access, when condition: Condition) {
        guard source.module != target.name else { return }
        let kept = ["testable", "preconcurrency", "_spi", "_implementationOnly"]
        let attributes = source.syntax.attributes.flattened().filter { kept.contains($0.name) }
        let subject = (source.syntax.importKindSpecifier.map { $0.text + " " } ?? "") + source.syntax.path.singleLine
        add(
            Entry(
                subject: subject, module: source.module, attributes: attributes,
                condition: condition + source.condition, level: level))
    }

    mutating func require(for interface: Interface, when condition: Condition) {
        require("Bulkhead", at: interface.access, when: condition)
        let types = interface.uses.declared + [interface.declaration]
        let named = Set(types.map { workspace.module(of: $0).name })
        for type in types { require(type, at: interface.access, when: condition) }
        for type in interface.protocols {
            let spi =
                type.members.flatMap { $0.declaration.as(FunctionDeclSyntax.self)?.attributes.flattened() ?? [] }
                .filter { $0.name == "_spi" } + workspace.availability(of: type).spi
            if !spi.isEmpty { require(workspace.module(of: type).name, at: .internal, when: condition, spi: spi) }
        }
        for error in interface.errors { require(for: error, when: condition) }

        for source in interface.protocols.flatMap(\.file.declarations.imports) {
            // A plain import is public unless a feature says otherwise, and then the signatures couldn't use it either.
            let isExposed = named.contains(source.module) || mayDeclare(source.module, anyOf: interface.uses.undeclared)
            require(
                source, at: isExposed ? min(interface.access, source.access ?? interface.access) : .internal,
                when: condition)
            if isExposed, source.access == nil, !named.contains(source.module) { unsure.insert(source.module) }
        }
    }

    private mutating func require(_ type: TypeDeclaration, at level: Access, when condition: Condition) {
        require(workspace.module(of: type).name, at: level, when: condition, spi: workspace.availability(of: type).spi)
    }

    /// It may be inside a type from a module that only its own file imports.
    private mutating func require(for error: TypedError, when condition: Condition) {
        require(error.declaration, at: .internal, when: condition)
        let outer = workspace.nesting(of: error.declaration)[0]
        guard !outer.scope.isEmpty else {
            if workspace.module(of: outer) === workspace.module(of: error.declaration) { return }
            return require(outer, at: .internal, when: condition + error.condition)
        }
        for source in outer.file.declarations.imports where mayDeclare(source.module, anyOf: [outer.path[0]]) {
            require(source, at: .internal, when: condition)
        }
    }

    private func mayDeclare(_ module: String, anyOf names: Set<String>) -> Bool {
        let others = names.subtracting(KnownTypes.swift)
        if others.contains(module) { return true }
        if KnownTypes.foundationModules.contains(module), !others.isDisjoint(with: KnownTypes.foundation) {
            return true
        }
        // A module with source would have been seen to declare it.
        let hasSource =
            workspace.modules.contains { $0.name == module }
            || ["Bulkhead", "XPC", "ExtensionFoundation"].contains(module)
        return !hasSource
            && !others.subtracting(KnownTypes.foundation).subtracting(KnownTypes.foundationModules).isEmpty
    }

    private mutating func add(_ entry: Entry) {
        guard let index = entries.firstIndex(where: { $0.subject == entry.subject && $0.condition == entry.condition })
        else {
            return entries.append(entry)
        }
        entries[index].level = max(entries[index].level, entry.level)
        for attribute in entry.attributes where !entries[index].attributes.contains(attribute) {
            entries[index].attributes.append(attribute)
        }
    }

    func render(into code: inout CodeWriter) {
        let written = target.files.flatMap(\.declarations.imports)
        for entry in entries.sorted(by: { $0.module < $1.module }) {
            let levels = written.filter { $0.module == entry.module }.map(\.access)
            // Two imports of a module in one file must agree.
            let level =
                entries.filter { $0.module == entry.module && !$0.condition.excludes(entry.condition) }.map(\.level)
                .max() ?? entry.level
            func write(_ level: Access?, into code: inout CodeWriter) {
                code.attributes(entry.attributes)
                code.line("\(level.map { "\($0) " } ?? "")import \(entry.subject)")
            }

            code.conditional(entry.condition) { code in
                if unsure.contains(entry.module), levels.allSatisfy({ $0 == nil }) {
                    write(nil, into: &code)
                } else if level == .public || levels.contains(where: { $0 != nil && $0 != .public }) {
                    write(level, into: &code)
                } else if level == .package {
                    let isInternal = Condition(terms: [Condition.Term(text: "hasFeature(InternalImportsByDefault)")])
                    code.conditional(isInternal) { write(level, into: &$0) }
                    code.conditional(isInternal.negated) { write(nil, into: &$0) }
                } else {
                    write(nil, into: &code)
                }
            }
        }
    }
}
