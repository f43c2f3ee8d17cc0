internal import BulkheadSyntax
internal import SwiftSyntax

extension Workspace {
    /// The global actor that a protocol's method runs on in every build, with its module, as in `Storage::Disk`.
    func globalActor(of method: FunctionDeclSyntax, in owner: TypeDeclaration) -> String? {
        guard !method.modifiers.has("nonisolated"), !method.attributes.has("concurrent") else { return nil }
        return globalActor(among: method.attributes, writtenIn: owner) ?? globalActor(of: owner, depth: 0)
    }

    private func globalActor(of type: TypeDeclaration, depth: Int) -> String? {
        guard depth < 32, type.group?.modifiers.has("nonisolated") != true else { return nil }
        return globalActor(among: type.group?.attributes ?? [], writtenIn: type)
            ?? type.inherited.flatMap { resolve($0, inheritedBy: type) }.compactMap {
                globalActor(of: $0, depth: depth + 1)
            }.first
    }

    private func globalActor(among attributes: AttributeListSyntax, writtenIn owner: TypeDeclaration) -> String? {
        for attribute in attributes.flattened() where attribute.condition == .always {
            guard let type = resolve(attribute.syntax.attributeName, inheritedBy: owner).first else {
                if attribute.name == "MainActor" { return mainActor }
                continue
            }
            guard type.group?.attributes.has("globalActor") == true, effectiveAccess(of: type) > .private else {
                continue
            }
            return module(of: nesting(of: type)[0]).name.asName + "::"
                + type.path.map(\.asTypeName).joined(separator: ".")
        }
        return nil
    }
}

let mainActor: String = "_Concurrency::MainActor"
