internal import SwiftSyntax

/// An object protocol or a closure type that crosses a session, and so needs a generated type.
struct Proxy {
    /// An object or a closure.
    let type: CrossingType
    /// Nil for a closure.
    let interface: Interface?
    /// It is needed when any of these holds.
    private(set) var conditions: [Condition] = []

    var name: String { type.proxyName! }

    var methods: [Method] { if case .closure(let method) = type { [method] } else { interface?.methods ?? [] } }

    /// Those that `methods` need, and those that their methods need in turn. Each protocol is read once.
    static func all(passedBy methods: [Method], reading read: (TypeDeclaration) -> Interface) -> [Proxy] {
        var proxies: [Proxy] = []
        var pending: [(methods: [Method], condition: Condition)] = [(methods, .always)]
        func need(_ type: CrossingType, declaration: TypeDeclaration?, when condition: Condition) {
            var index = proxies.firstIndex { $0.stands(for: type, declaration: declaration) }
            if index == nil {
                index = proxies.count
                proxies.append(Proxy(type: type, interface: declaration.map(read)))
            }
            if proxies[index!].add(condition) { pending.append((proxies[index!].methods, condition)) }
        }
        while let (methods, outer) = pending.popLast() {
            for method in methods {
                for type in method.references {
                    guard case .object(_, let declarations) = type else {
                        need(type, declaration: nil, when: outer + method.condition)
                        continue
                    }
                    for declaration in declarations {
                        need(type, declaration: declaration, when: outer + method.condition + declaration.condition)
                    }
                }
            }
        }
        return proxies
    }

    /// Those of all the stubs in a file, each once.
    static func all(for stubs: [Stubs]) -> [Proxy] {
        var proxies: [Proxy] = []
        for entry in stubs where entry.needsTypes {
            for proxy in entry.interface.proxies {
                let found = proxies.firstIndex { $0.stands(for: proxy.type, declaration: proxy.interface?.declaration) }
                if found == nil { proxies.append(Proxy(type: proxy.type, interface: proxy.interface)) }
                for condition in proxy.conditions {
                    _ = proxies[found ?? proxies.count - 1].add(entry.condition + condition)
                }
            }
        }
        return proxies
    }

    private func stands(for other: CrossingType, declaration: TypeDeclaration?) -> Bool {
        interface?.declaration.syntax.id == declaration?.syntax.id && name == other.proxyName
    }

    /// Returns false if it was needed under that condition already.
    private mutating func add(_ condition: Condition) -> Bool {
        guard !conditions.contains(where: { $0.given(condition) == .always }) else { return false }
        conditions = conditions.filter { condition.given($0) != .always } + [condition]
        return true
    }
}
