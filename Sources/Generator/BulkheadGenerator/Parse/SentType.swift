internal import BulkheadManifest

/// A type in a signature that has to be Codable.
///
/// Only the compiler knows whether it is. So the generated code names it through an alias that is valid only if it is,
/// and that seems to be at the user's line. The compiler reports the alias, and says nothing about code that uses it.
struct SentType {
    /// The methods that have it in one kind of place.
    struct Senders {
        /// Of the first.
        let location: Location
        var uses: [Use] = []
    }

    let spelling: String
    /// The types that have to be Codable for it to be.
    let parts: [CrossingType]
    private(set) var senders: Senders
    /// Those that have it in a stream's elements, which must also be Sendable.
    private(set) var streamers: Senders?

    static func alias(for spelling: String) -> String {
        let letters = spelling.filter { $0.isASCII && ($0.isLetter || $0.isNumber) }
        return "_Bulkhead_" + (letters == spelling ? letters : "\(letters)_\(spelling.stableHash)")
    }

    /// Those of all the stubs and proxies in a file, each once.
    static func all(for stubs: [Stubs], proxies: [Proxy]) -> [SentType] {
        let senders =
            stubs.filter(\.needsTypes).map { (methods: $0.interface.methods, use: $0.use) }
            + proxies.map { (methods: $0.methods, use: $0.use) }
        var types: [SentType] = []
        var indices: [String: Int] = [:]
        func add(_ type: CrossingType, use: Use, at location: Location, isStreamed: Bool) {
            let inner: [CrossingType] =
                switch type {
                case .object, .closure: []
                case .plain(_, _, let parts): parts
                case .tuple(let parts): parts.map(\.type)
                case .optional(let element, _), .array(let element), .stream(let element): [element]
                case .dictionary(let key, let value): [key, value]
                }
            for part in inner { add(part, use: use, at: location, isStreamed: isStreamed || type.isStream) }
            guard case .plain(let spelling, _, let parts) = type else { return }
            let index = indices[spelling] ?? types.count
            if index == types.count {
                indices[spelling] = index
                types.append(SentType(spelling: spelling, parts: parts, senders: Senders(location: location)))
            }
            types[index].senders.uses.append(use)
            guard isStreamed, parts.isEmpty else { return }
            if types[index].streamers == nil { types[index].streamers = Senders(location: location) }
            types[index].streamers?.uses.append(use)
        }
        for sender in senders {
            for method in sender.methods {
                for type in method.types {
                    add(type, use: sender.use + method.use, at: method.location, isStreamed: false)
                }
            }
        }
        return types
    }
}

extension CrossingType {
    fileprivate var isStream: Bool { if case .stream = self { true } else { false } }
}
