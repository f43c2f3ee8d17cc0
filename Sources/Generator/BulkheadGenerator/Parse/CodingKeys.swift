internal import BulkheadSyntax
internal import SwiftParser
internal import SwiftSyntax

/// A case of a type's `CodingKeys`.
struct CodingKeyCase {
    /// The property or the case that it stands for.
    let member: String
    /// Its name on the wire.
    let key: String
}

extension Workspace {
    func hasCodingKeys(_ type: TypeDeclaration) -> Bool {
        !module(of: type).declarations(at: type.path + ["CodingKeys"]).isEmpty
    }

    /// Nil unless the type has `CodingKeys`, and those are nothing but cases.
    func codingKeys(of type: TypeDeclaration) -> [CodingKeyCase]? {
        let parts = module(of: type).declarations(at: type.path + ["CodingKeys"])
        guard parts.count == 1, let keys = parts.first, keys.syntax.is(EnumDeclSyntax.self),
            keys.condition == type.condition, keys.group?.attributes.isEmpty == true,
            case let inherited = keys.inherited.map({ $0.namePath?.last ?? "" }),
            Set(inherited).isSubset(of: ["String", "Int", "CodingKey", "CaseIterable", "Sendable"]),
            keys.members.allSatisfy({ $0.condition == .always && $0.declaration.is(EnumCaseDeclSyntax.self) }),
            case let members = keys.cases.map(\.name.plainName),
            let names = inherited.contains("String") ? keys.rawValues(areText: true) : members
        else { return nil }
        return zip(members, names).map(CodingKeyCase.init)
    }
}

extension TypeDeclaration {
    var cases: [EnumCaseElementSyntax] {
        members.flatMap { $0.declaration.as(EnumCaseDeclSyntax.self)?.elements ?? [] }
    }

    /// Nil unless each is a string or an integer.
    func rawValues(areText: Bool) -> [String]? {
        var values: [String] = []
        for element in cases {
            let value: String? =
                switch (element.rawValue?.value, areText) {
                case (nil, true): element.name.plainName
                case (nil, false): String((values.last.flatMap { Int($0) } ?? -1) &+ 1)
                case (let given?, true): given.as(StringLiteralExprSyntax.self)?.representedLiteralValue
                case (let given?, false):
                    (given.as(IntegerLiteralExprSyntax.self)?.representedLiteralValue ?? Int(given.singleLine)).map(
                        String.init)
                }
            guard let value else { return nil }
            values.append(value)
        }
        return values
    }
}
