/// The call that a helper was serving when it logged a line. The line has it first, as in `[open(_:) #7 TRACEPARENT] `.
package struct LoggedCall: Equatable, Sendable {
    package let method: String
    package let number: Int
    /// The call's W3C `traceparent`, if it has one. Other metadata could be a secret.
    package let traceParent: String?

    /// Any text but a well-formed `traceparent` is left out, since the caller chose it.
    package init(method: String, number: Int, traceParent: String?) {
        self.method = String(method.prefix(200).map { $0.isWhitespace || $0 == "]" ? "_" : $0 })
        self.number = number
        let parts = traceParent?.utf8.split(separator: UInt8(ascii: "-"), omittingEmptySubsequences: false)
        let isValid =
            parts?.map(\.count) == [2, 32, 16, 2] && parts!.joined().allSatisfy("0123456789abcdef".utf8.contains)
        self.traceParent = isValid ? traceParent : nil
    }

    package var prefix: String { "[\(method) #\(number)\(traceParent.map { " " + $0 } ?? "")] " }

    /// Takes it off the start of a line, if it is there.
    package init?(takingFrom line: inout String) {
        guard line.utf8.first == UInt8(ascii: "["), let end = line.utf8.firstIndex(of: UInt8(ascii: "]")) else {
            return nil
        }
        let words = line[..<end].dropFirst().split(separator: " ")
        guard words.count > 1, let number = Int(words[1].dropFirst()) else { return nil }
        self.init(method: String(words[0]), number: number, traceParent: words.count > 2 ? String(words[2]) : nil)
        guard line.utf8.starts(with: prefix.utf8) else { return nil }
        line = String(decoding: line.utf8.dropFirst(prefix.utf8.count), as: UTF8.self)
    }
}
