internal import BulkheadSyntax

let interceptors: String = "[any Bulkhead::CallInterceptor]"

extension CodeWriter {
    mutating func peerHandler(for interface: Interface, point: String, hasDefaultIsolation: Bool) {
        let (access, name) = (interface.access.prefix, interface.handlerName)
        let implementation = "any \(interface.spelling) & Swift::Sendable"
        lines(
            interface.documentation(
                adding:
                    "Serves any `\(interface.name)` on a session: `request.accept { _ in \(name)(implementation) }`."))
        availability(of: interface)
        block("\(interface.typePrefix)struct \(name): Swift::Sendable") { code in
            code.line("private nonisolated let implementation: \(implementation)")
            // With the word `actor` in `handle`, the compiler takes it to declare a type and checks it early. Its errors
            // would then come before those at the user's line.
            code.line("private nonisolated let isolation: (any _Concurrency::Actor)?")
            code.line("/// What each call passes through on its way in, outermost first.")
            code.line("\(access)nonisolated let interceptors: \(interceptors)")
            code.gap()
            code.line("/// The implementation is called from several tasks at once.")
            code.block(
                "\(access)nonisolated init(_ implementation: \(implementation), interceptors: \(interceptors) = [])"
            ) {
                $0.lines([
                    "self.implementation = implementation", "self.isolation = \(stub).actor(implementation)",
                    "self.interceptors = interceptors",
                ])
            }
            code.gap()
            code.errorTypes(of: interface)
            code.gap()
            code.line("/// For Bulkhead's own use.")
            code.line("\(access)nonisolated static var _point: Swift::String { \(point.asLiteral) }")
            code.gap()
            if !interface.proxies.isEmpty {
                code.line("/// For Bulkhead's own use.")
                code.line("\(access)nonisolated static var _passesObjects: Swift::Bool { true }")
                code.gap()
            }
            code.line("/// Decodes a call, passes it to the implementation and encodes the result.")
            code.serving(
                interface, access: access, function: "func handle(_ call: \(stub).Call)",
                hasDefaultIsolation: hasDefaultIsolation
            ) { $0.dispatch(interface, to: implementation) }
        }
        gap()
        availability(of: interface)
        line("nonisolated extension \(name): Bulkhead::InterfaceHandler {}")
    }

    /// Declares the function that serves an interface's calls, with the isolation that its types need.
    mutating func serving(
        _ interface: Interface, access: String, function: String, hasDefaultIsolation: Bool,
        body: (inout CodeWriter) -> Void
    ) {
        func declare(into code: inout CodeWriter, isolation: String, modifier: String = "") {
            code.deprecation(
                when: .any(of: interface.methods.map(\.deprecation)), because: "it serves deprecated methods")
            code.block("\(isolation)\(access)\(modifier)\(function) async throws -> Bulkhead::CallResult", body)
        }
        // Its arguments and results may then be types that can't leave the main actor.
        conditional(interface.mainActorCondition) { declare(into: &$0, isolation: "@\(mainActor) ") }
        // Where it is sure to have no isolation, it stays on its caller's executor, which saves a hop.
        let isNonisolated = interface.isNonisolated || !hasDefaultIsolation
        conditional(interface.mainActorCondition.negated) {
            declare(into: &$0, isolation: "", modifier: isNonisolated ? "nonisolated(nonsending) " : "")
        }
    }

    /// Serves `call` with `implementation`, whose actor is `isolation`.
    mutating func dispatch(_ interface: Interface, to implementation: String) {
        // One function with every method's suspension points would take minutes to compile. These closures capture
        // nothing, so choosing one allocates nothing.
        line("let body: nonisolated(nonsending) (\(implementation), \(stub).Call) async throws -> Bulkhead::CallResult")
        line("switch call._method {")
        let namesakes = Dictionary(grouping: interface.methods, by: \.selector).mapValues { methods in
            methods.map { (signature: $0.signature, condition: $0.condition) }
        }
        let actor = interface.mainActorCondition == .always ? mainActor : nil
        for method in interface.methods {
            conditional(method.condition) { $0.dispatch(method, among: namesakes[method.selector] ?? [], on: actor) }
        }
        line("default:")
        indented { $0.line("body = { _, call in throw call.unknownMethod(in: \(interface.name.asLiteral)) }") }
        line("}")
        lines([
            "if let isolation { return try await call.run({ [body] in try await body(implementation, call) }, on: isolation) }",
            "try call.begin()", "return try await body(implementation, call)",
        ])
    }

    mutating func extensionProtocol(for interface: Interface, point: String) {
        let name = interface.extensionName
        lines(
            interface.documentation(
                adding: "Conform a `@main` type to this to make its executable the helper for `\(point)`."))
        availability(of: interface)
        line("\(interface.typePrefix)protocol \(name): \(interface.spelling), Bulkhead::HelperExtension {}")
        gap()
        availability(of: interface)
        block("extension \(name)") { code in
            code.line("/// Serves the host until it goes or lets go, and then exits.")
            code.line("@\(mainActor)")
            code.block("\(interface.access.prefix)static func main() async") {
                $0.line(
                    "await \(stub)._runHelper(Self.self) { \(interface.handlerName)($0, interceptors: Self.interceptors) }"
                )
            }
        }
    }

    private mutating func errorTypes(of interface: Interface) {
        line("/// The errors that keep their type.")
        deprecation(when: interface.errorsDeprecation, because: "it names deprecated errors")
        block("\(interface.access.prefix)nonisolated static var errorTypes: \(stub).ErrorTypes") { code in
            guard !interface.errors.isEmpty else { return code.line("[:]") }
            code.line("var types: \(stub).ErrorTypes = [:]")
            // The first line keeps the variable in use when #if leaves out all of the others.
            if interface.errors.allSatisfy({ $0.condition != .always }) { code.line("types.reserveCapacity(1)") }
            for error in interface.errors {
                code.conditional(error.condition) {
                    $0.line("types[\(error.name.asLiteral)] = \(error.spelling).self", at: error.location)
                }
            }
            code.line("return types")
        }
    }

    private mutating func dispatch(
        _ method: Method, among namesakes: [(signature: String, condition: Condition)], on actor: String?
    ) {
        let isOverloaded = namesakes.contains {
            $0.signature != method.signature && !$0.condition.excludes(method.condition)
        }
        line(
            "case \(method.selector.asLiteral)\(isOverloaded ? " where call.signature == \(method.signature.asLiteral)" : ""):"
        )
        indented { code in
            code.line("body = { implementation, call in")
            code.indented { $0.answer(method, on: actor) }
            code.line("}")
        }
    }

    /// Decodes the arguments of `call`, passes them to `implementation` and returns the reply. `current` is the
    /// global actor that this code is on.
    mutating func answer(_ method: Method, on current: String? = nil) {
        if !method.parameters.isEmpty { line("var arguments = call.arguments()") }
        for (index, parameter) in method.parameters.enumerated() {
            line(
                "let argument\(index + 1): \(parameter.valueType.carrier) = try arguments.next { try \(parameter.valueType.reading(from: "$0")) }"
            )
        }
        if !method.parameters.isEmpty { line("try arguments.finish()") }
        guard let actor = method.globalActor, actor != current, method.result != nil else { return reply(to: method) }
        // The result may be of a type that can't leave the actor, so it is encoded there.
        line("return try await { @\(actor) () async throws -> Bulkhead::CallResult in")
        indented { $0.reply(to: method) }
        line("}()")
    }

    private mutating func reply(to method: Method) {
        // The result's type chooses among overloads, which an extension of the protocol may have too.
        let invocation = "try await " + invocation(of: method)
        guard let result = method.result else {
            line("let _: Swift::Void = \(invocation)")
            return line("return call.reply()")
        }
        if method.neverReturns { return line("\(invocation) as Swift::Never") }
        line("let result: \(result.spelling) = \(invocation)")
        line("return try call.reply { _writer in try _writer.append(\(result.packing("result"))) }")
    }

    /// Writes any lines that the call needs first, and returns the call.
    mutating func invocation(of method: Method) -> String {
        let values = method.parameters.enumerated().map { $1.valueType.unpacking("argument\($0 + 1)") }
        let callee = method.kind == .method ? "implementation.\(method.name.asMemberName)" : "implementation"
        guard method.parameters.contains(where: \.isVariadic) else {
            let arguments = zip(method.parameters, values).map { ($0.label.map { "\($0.asLabel): " } ?? "") + $1 }
            return "\(callee)(\(arguments.joined(separator: ", ")))"
        }
        // Swift can't spread an array over a variadic parameter, but that is how it passes one.
        func type(_ spell: (Method.Parameter) -> String) -> String {
            (method.globalActor.map { "@\($0) " } ?? "")
                + "(\(method.parameters.map(spell).joined(separator: ", "))) async throws -> \(method.result?.spelling ?? "Swift::Void")"
        }
        let labels = method.parameters.map { "\($0.label?.asLabel ?? "_"):" }.joined()
        line("let variadic: \(type { $0.declaring($0.type.spelling) }) = \(callee)(\(labels))")
        let spread = type { $0.isVariadic ? $0.specifiers + $0.valueType.spelling : $0.declaring($0.type.spelling) }
        lines([
            "typealias _BulkheadMethod = \(spread)",
            "let method = unsafe Swift::unsafeBitCast(variadic, to: _BulkheadMethod.self)",
        ])
        return "method(\(values.joined(separator: ", ")))"
    }
}
