internal import BulkheadSyntax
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

    /// When its handler's `errorTypes` is deprecated.
    var errorsDeprecation: Condition { .any(of: errors.map(\.availability.deprecation)) }

    /// An expression for its handler's `errorTypes`. Only a use of the protocol's requirement draws no warning if that
    /// is deprecated.
    var errorTypes: String {
        (errorsDeprecation.isNever ? handlerName : "(\(handlerName).self as any Bulkhead::InterfaceHandler.Type)")
            + ".errorTypes"
    }

    /// The protocol's own documentation, and then a paragraph about one generated type.
    func documentation(adding lines: String...) -> [String] {
        let own = declaration.syntax.documentation
        return own + (own.isEmpty ? [] : ["///"]) + lines.map { "/// " + $0 }
    }
}

extension CodeWriter {
    /// `point` gives the limits. `isHelpers` is false for an interface that only hosts implement.
    mutating func client(for interface: Interface, point: String, isHelpers: Bool, host: Interface?) {
        let (access, name) = (interface.access.prefix, interface.clientName)
        lines(
            isHelpers
                ? interface.documentation(
                    adding: "Calls the helper for the extension point `\(point)`. The first call starts the helper,",
                    "and the next call after it has crashed or been stopped starts another.")
                : interface.documentation(adding: "Calls a helper's host. Get one from `current`."))
        let kind = interface.isClassBound ? "final class" : "struct"
        availability(of: interface)
        block("\(interface.typePrefix)\(kind) \(name): \(interface.spelling), Swift::Sendable") { code in
            code.caller(access: access)
            let ways: [(String, [String], String)] = [
                ("A client of the point's only helper.", [], "identity: nil"),
                (
                    "A client of the chosen helper.", ["_ identity: Bulkhead::AppExtensionIdentity"],
                    "identity: identity"
                ),
                (
                    "A client that calls over an active session, and never reconnects.",
                    ["session: Bulkhead::XPCSession"], "session: session"
                ),
            ]
            for (documentation, parameters, argument) in isHelpers ? ways[...] : ways.suffix(1) {
                let caller =
                    "\(stub).Caller(point: \(point.asLiteral), \(argument), errorTypes: \(interface.errorTypes))"
                code.initializer([documentation], access: interface.access, parameters: parameters, caller: caller)
                guard let host else { continue }
                code.initializer(
                    [
                        documentation,
                        "The handlers of its calls can call `host` back, for as long as it or its streams last.",
                    ],
                    access: min(interface.access, host.access), host: host,
                    parameters: parameters + [
                        "host: any \(host.spelling) & Swift::Sendable", "hostInterceptors: \(interceptors) = []",
                    ],
                    caller: "\(caller).serving(\(host.handlerName)(host, interceptors: hostInterceptors))")
            }
            code.clientMethods(interface.methods, access: interface.access)
        }
        gap()
        availability(of: interface)
        line("nonisolated extension \(name): Bulkhead::InterfaceClient {}")
    }

    /// The attributes that the next declaration needs to expose the interface.
    mutating func availability(of interface: Interface, access: Access? = nil) {
        deprecation(when: interface.availability.deprecation, because: "'\(interface.name)' is deprecated")
        if access ?? interface.access == .public { attributes(interface.availability.spi) }
    }

    mutating func caller(access: String) {
        line("/// For Bulkhead's own use.")
        line("\(access)nonisolated let _caller: \(stub).Caller")
        gap()
        line("/// For Bulkhead's own use.")
        block("\(access)nonisolated init(_caller: \(stub).Caller)") { $0.line("self._caller = _caller") }
    }

    mutating func clientMethods(_ methods: [Method], access: Access = .internal) {
        for (index, method) in methods.enumerated() {
            gap()
            conditional(method.condition) { $0.clientMethod(method, number: index + 1, access: access) }
        }
    }

    /// Ends `header` with a closure that writes the method's arguments.
    mutating func writeArguments(of method: Method, after header: String) {
        // Without backticks, a name such as `await` would be taken for a keyword.
        let writes = zip(method.parameters, method.localNames).map {
            "try _writer.append(\($0.valueType.packing("`\($1)`")))"
        }
        line("\(header) { \(writes.isEmpty ? "_" : "_writer") in")
        indented { $0.lines(writes) }
        line("}")
    }

    mutating func currentClient(for interface: Interface, point: String) {
        let name = interface.clientName
        availability(of: interface)
        block("extension \(name)") { code in
            code.line(
                "/// Calls back the host whose call the current task is handling. It can be kept and used elsewhere.")
            code.block("\(interface.access.prefix)nonisolated static var current: \(name)") {
                $0.line(
                    "\(name)(_caller: .init(callingBackFor: \(point.asLiteral), errorTypes: \(interface.errorTypes)))"
                )
            }
        }
    }

    private mutating func initializer(
        _ documentation: [String], access: Access, host: Interface? = nil, parameters: [String], caller: String
    ) {
        gap()
        lines(documentation.map { "/// " + $0 })
        if let host { availability(of: host, access: access) }
        block("\(access.prefix)nonisolated init(\(parameters.joined(separator: ", ")))") {
            $0.line("_caller = \(caller)")
        }
    }

    private mutating func clientMethod(_ method: Method, number: Int, access: Access) {
        let parameters = zip(method.parameters, method.localNames).map { parameter, name in
            let label = parameter.label?.asDeclaredLabel ?? "_"
            let names = parameter.label == name ? label : "\(label) \(name.asDeclaredLabel)"
            return "\(names): \(parameter.declaredType)"
        }
        let selector = method.selector.asLiteral
        let returns = method.result.map { " -> \(method.resultSpecifiers)\($0.declaredSpelling)" } ?? ""
        let modifiers = access.prefix + method.modifiers.map { $0 + " " }.joined()

        line(
            "private nonisolated static let _method\(number): Bulkhead::_Method = .init(\(selector), signature: \(method.signature.asLiteral))"
        )
        lines(method.documentation)
        attributes(method.attributes.filter { $0.name != "_spi" || access == .public })
        block("\(modifiers)func \(method.name.asName)(\(parameters.joined(separator: ", "))) async throws\(returns)") {
            code in
            code.writeArguments(of: method, after: "let _arguments = try self._caller.encode(for: \(selector))")
            code.line("let _reply = try await self._caller._call(Self._method\(number), _arguments)")
            guard let result = method.result, !method.neverReturns else {
                code.line("try self._caller.discard(_reply, of: \(selector))")
                guard method.neverReturns else { return }
                let context = ".init(codingPath: [], debugDescription: \("'\(method.selector)' returned.".asLiteral))"
                return code.line("throw Swift::DecodingError.dataCorrupted(\(context))")
            }
            code.line(
                "let _result: \(result.carrier) = try self._caller.decode(_reply, of: \(selector)) { try \(result.reading(from: "$0")) }"
            )
            code.line("return \(result.unpacking("_result"))")
        }
    }
}

extension Method {
    /// What a client calls the parameters. The other names in its method are `Self` and those that start with `_`.
    fileprivate var localNames: [String] {
        parameters.enumerated().map { $1.name == "Self" || $1.name.hasPrefix("_") ? "_argument\($0 + 1)" : $1.name }
    }
}
