extension CodeWriter {
    /// `isOwn` says whether a file is one of the target's. Pointing at another's could clash with a file of the same name.
    mutating func aliases(for type: SentType, isOwn: (_ path: String) -> Bool) {
        let name = SentType.alias(for: type.spelling)
        let arguments = ([type.spelling] + type.parts.map(\.carrier)).joined(separator: ", ")
        alias("\(name) = \(stub).Sent<\(arguments)>", for: type.senders, isOwn: isOwn)
        guard let streamers = type.streamers else { return }
        alias("\(name)_streamed = \(stub).Streamed<\(name)>", for: streamers, isOwn: isOwn)
    }

    private mutating func alias(_ definition: String, for senders: SentType.Senders, isOwn: (String) -> Bool) {
        let use = Use.any(of: senders.uses)
        let location = isOwn(senders.location.path) ? senders.location : nil
        conditional(use.condition) { code in
            // A #sourceLocation can't come between an attribute and its declaration.
            code.conditional(use.deprecation) {
                $0.line("@available(*, deprecated) private typealias \(definition)", at: location)
            }
            code.conditional(use.deprecation.negated) { $0.line("private typealias \(definition)", at: location) }
        }
    }
}
