internal import BulkheadSyntax

extension CodeWriter {
    /// One type both calls a value that is in another process and serves one that is in this.
    mutating func proxy(_ proxy: Proxy, hasDefaultIsolation: Bool) {
        deprecation(when: proxy.use.deprecation, because: "only deprecated methods pass it")
        if let interface = proxy.interface {
            objectProxy(proxy, for: interface, hasDefaultIsolation: hasDefaultIsolation)
        } else {
            block("private nonisolated struct \(proxy.name): Swift::Sendable") { code in
                code.caller(access: "")
                code.closureMembers(proxy.methods[0], type: proxy.type.spelling)
            }
        }
        gap()
        deprecation(when: proxy.use.deprecation, because: "only deprecated methods pass it")
        line("nonisolated extension \(proxy.name): Bulkhead::_ObjectProxy {}")
    }

    private mutating func objectProxy(_ proxy: Proxy, for interface: Interface, hasDefaultIsolation: Bool) {
        let (kind, type) = (interface.isClassBound ? "final class" : "struct", proxy.type.spelling)
        block("private \(interface.typePrefix)\(kind) \(proxy.name): \(interface.spelling)") { code in
            code.caller(access: "")
            code.gap()
            code.line("nonisolated var _value: \(type) { self }")
            code.gap()
            code.line("nonisolated static func _includes(_ sentAs: Any.Type) -> Swift::Bool { sentAs is \(type).Type }")
            code.clientMethods(interface.methods)
            code.gap()
            code.serving(
                interface, access: "", function: "static func _handle(_ call: \(stub).Call, _ implementation: \(type))",
                hasDefaultIsolation: hasDefaultIsolation
            ) { code in
                code.line("let isolation = \(stub).actor(implementation)")
                code.dispatch(interface, to: type)
            }
        }
    }

    private mutating func closureMembers(_ method: Method, type: String) {
        let names = method.parameters.map(\.name).joined(separator: ", ")
        gap()
        line("typealias _Value = \(type)")
        gap()
        block("var _value: _Value") { code in
            code.line("return { (\(names)) in")
            code.indented { code in
                guard method.kind == .oneWayClosure else { return code.line("try await self.closure(\(names))") }
                code.writeArguments(of: method, after: "self._caller.callOneWay")
            }
            code.line("}")
        }
        guard method.kind == .closure else { return oneWayRunner(for: method) }
        clientMethods([method])
        gap()
        block(
            "nonisolated(nonsending) static func _handle(_ call: \(stub).Call, _ implementation: _Value) async throws -> Bulkhead::CallResult"
        ) { code in
            code.line("try call.begin()")
            code.answer(method)
        }
    }

    private mutating func oneWayRunner(for method: Method) {
        gap()
        line("static var _isOneWay: Swift::Bool { true }")
        gap()
        block(
            "static func _runOneWayCall(_ reader: Bulkhead::_WireReader, _ implementation: @escaping _Value) throws"
        ) { code in
            for parameter in method.parameters {
                code.line("let \(parameter.name) = try \(parameter.type.reading(from: "reader"))")
            }
            code.line("try reader.finish()")
            let invocation = code.invocation(of: method)
            code.line(invocation)
        }
    }
}
