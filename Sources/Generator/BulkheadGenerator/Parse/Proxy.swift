internal import SwiftSyntax

/// An object protocol or a closure type that crosses a session, and so needs a generated type.
struct Proxy {
    /// An object or a closure.
    let type: CrossingType
    /// Nil for a closure.
    let interface: Interface?
    private var uses: [Use] = []

    var name: String { type.proxyName! }

    /// All of its uses together.
    var use: Use { .any(of: uses) }

    var methods: [Method] { if case .closure(let method) = type { [method] } else { interface?.methods ?? [] } }

    /// Those that `methods` need, and those that their methods need in turn. Each protocol is read once.
    static func all(passedBy methods: [Method], reading read: (TypeDeclaration) -> Interface) -> [Proxy] {
        var proxies: [Proxy] = []
        var pending: [(methods: [Method], use: Use)] = [(methods, .always)]
        func need(_ type: CrossingType, declaration: TypeDeclaration?, for use: Use) {
            var index = proxies.firstIndex { $0.stands(for: type, declaration: declaration) }
            if index == nil {
                index = proxies.count
                proxies.append(Proxy(type: type, interface: declaration.map(read)))
            }
            if proxies[index!].add(use) { pending.append((proxies[index!].methods, use)) }
        }
        while let (methods, outer) = pending.popLast() {
            for method in methods {
                for type in method.references {
                    guard case .object(_, let declarations) = type else {
                        need(type, declaration: nil, for: outer + method.use)
                        continue
                    }
                    for declaration in declarations {
                        need(
                            type, declaration: declaration,
                            for: outer + method.use + Use(condition: declaration.condition))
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
                for use in proxy.uses { _ = proxies[found ?? proxies.count - 1].add(entry.use + use) }
            }
        }
        return proxies
    }

    private func stands(for other: CrossingType, declaration: TypeDeclaration?) -> Bool {
        interface?.declaration.syntax.id == declaration?.syntax.id && name == other.proxyName
    }

    /// Returns false if that adds nothing to its uses.
    private mutating func add(_ use: Use) -> Bool {
        guard !uses.contains(where: { $0.covers(use) }) else { return false }
        uses.append(use)
        return true
    }
}
