internal import SwiftSyntax

extension Interface {
    var clientName: String { (name + "Client").asName }
    var handlerName: String { (name + "PeerHandler").asName }
    var extensionName: String { (name + "Extension").asName }

    /// What goes before each generated type. Unless the protocol opts out, they take the module's default isolation,
    /// which is where the conformances of the user's types can be used.
    var typePrefix: String {
        access.prefix + (isNonisolated ? "nonisolated " : "")
    }

    /// The protocol's own documentation, and then a paragraph about one generated type.
    func documentation(adding lines: String...) -> [String] {
        let own = declaration.syntax.documentation
        return own + (own.isEmpty ? [] : ["///"]) + lines.map { "/// " + $0 }
    }
}

extension CodeWriter {
    mutating func client(for interface: Interface, point: String) {
        let (access, name) = (interface.access.prefix, interface.clientName)
        lines(
            interface.documentation(
                adding: "Calls the helper for the extension point `\(point)`. The first call starts the helper,",
                "and the next call after it has crashed or been stopped starts another."))
        let kind = interface.isClassBound ? "final class" : "struct"
        block("\(interface.typePrefix)\(kind) \(name): \(interface.spelling), Swift.Sendable") { code in
            code.line("private nonisolated let _caller: \(stub).Caller")
            let initializers = [
                ("A client of the point's only helper.", "", "identity: nil"),
                ("A client of the chosen helper.", "_ identity: Bulkhead.AppExtensionIdentity", "identity: identity"),
                (
                    "A client that calls over an active session, and never reconnects.", "session: Bulkhead.XPCSession",
                    "session: session"
                ),
            ]
            for (documentation, parameter, argument) in initializers {
                code.gap()
                code.line("/// \(documentation)")
                code.block("\(access)nonisolated init(\(parameter))") { code in
                    code.line(
                        "_caller = .init(point: \(point.asLiteral), \(argument), errorTypes: \(interface.handlerName).errorTypes)"
                    )
                }
            }
            code.gap()
            code.block("private nonisolated init(_caller: \(stub).Caller)") { $0.line("self._caller = _caller") }
            code.gap()
            code.line(
                "/// A client of the same helper whose calls have this long to finish. Nil gives them no deadline.")
            code.block("\(access)nonisolated func with(timeout: Swift.Duration?) -> \(name)") {
                $0.line("\(name)(_caller: _caller.with(timeout: timeout))")
            }
            for method in interface.methods {
                code.gap()
                code.conditional(method.condition) { $0.clientMethod(method, access: access) }
            }
        }
    }

    private mutating func clientMethod(_ method: Method, access: String) {
        let parameters = method.parameters.map { parameter in
            let label = parameter.label?.asDeclaredLabel ?? "_"
            let names = parameter.label == parameter.name ? label : "\(label) \(parameter.name.asDeclaredLabel)"
            return
                "\(names): \(parameter.specifiers)\(parameter.type.declaredSpelling)\(parameter.isVariadic ? "..." : "")"
        }
        let arguments =
            [method.selector.asLiteral, "signature: \(method.signature.asLiteral)"]
            + method.parameters.map { parameter in
                let isBorrowed = parameter.specifiers.contains("borrowing")
                return parameter.valueType.packing(
                    isBorrowed ? "(copy \(parameter.name.asName))" : parameter.name.asName)
            }
        let call =
            "try await self._caller.\(method.result == nil || method.neverReturns ? "perform" : "call")(\(arguments.joined(separator: ", ")))"
        let returns = method.result.map { " -> \(method.resultSpecifiers)\($0.declaredSpelling)" } ?? ""
        let modifiers = access + method.modifiers.map { $0 + " " }.joined()

        lines(method.documentation + method.attributes)
        block("\(modifiers)func \(method.name.asName)(\(parameters.joined(separator: ", "))) async throws\(returns)") {
            code in
            if method.neverReturns {
                let context = ".init(codingPath: [], debugDescription: \("'\(method.selector)' returned.".asLiteral))"
                return code.lines([call, "throw Swift.DecodingError.dataCorrupted(\(context))"])
            }
            guard let result = method.result, result.hasTuple else { return code.line(call) }
            code.line("let _reply: \(result.carrier) = \(call)")
            code.line("return \(result.unpacking("_reply"))")
        }
    }
}

extension String {
    /// In a declaration, a few more words than in a call would be taken for specifiers.
    fileprivate var asDeclaredLabel: String { ["var", "let"].contains(self) ? "`\(self)`" : asLabel }
}
