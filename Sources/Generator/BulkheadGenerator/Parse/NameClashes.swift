internal import BulkheadSyntax
internal import SwiftSyntax

/// Finds the declarations in a target that have the name of a type which is generated for it.
struct NameClashes {
    let target: Module
    let problems: Problems

    func report(among stubs: [Stubs]) {
        let stubs = stubs.filter(\.needsTypes)
        for (index, entry) in stubs.enumerated() {
            let interface = entry.interface
            for suffix in ["Client", "PeerHandler"] + (entry.isHelpers ? ["Extension"] : []) {
                let name = interface.name + suffix
                for location in declarations(named: name, under: interface.declaration.condition) {
                    problems.error(
                        "'\(name)' is generated for the interface '\(interface.name)'; rename this, or make it an extension",
                        at: location)
                }
            }
            // `Points` reports two points whose interfaces have one name.
            for earlier in stubs[..<index]
            where earlier.interface.name == interface.name && earlier.condition.overlaps(entry.condition)
                && !(earlier.isHelpers && entry.isHelpers)
            {
                problems.error(
                    "'\(interface.name)Client' is generated for the protocol at \(earlier.interface.declaration.location); "
                        + "rename this", at: interface.declaration.location)
            }
        }
    }

    private func declarations(named name: String, under condition: Condition) -> [Location] {
        target.files.filter { $0.mentions(name) }.flatMap { file in
            file.syntax.statements.flattened().filter { $0.condition.overlaps(condition) }
                .flatMap { Self.names(declaredBy: $0.item.item) }.filter { $0.plainName == name }
                .map { file.location(of: $0) }
        }
    }

    private static func names(declaredBy item: CodeBlockItemSyntax.Item) -> [TokenSyntax] {
        if let named = Syntax(item).asProtocol((any NamedDeclSyntax).self) { return [named.name] }
        return (item.as(VariableDeclSyntax.self)?.bindings ?? []).compactMap {
            $0.pattern.as(IdentifierPatternSyntax.self)?.identifier
        }
    }
}
