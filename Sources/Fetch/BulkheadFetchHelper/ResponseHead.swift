import BulkheadFetch
import FoundationEssentials

/// The final response's header fields, from the lines that libcurl passes on. Those also include interim responses and
/// trailers.
///
/// `curl_easy_nextheader` would tell them apart, but RHEL 9 and Ubuntu 22.04 don't have it. Nor does it say whether the
/// headers ever ended, and walking them with it takes quadratic time.
struct ResponseHead {
    private struct Field {
        let name: String
        var value: [UInt8]
        var isFolded: Bool = false
    }

    private enum Stage {
        case statusLine, interimFields, fields, complete
    }

    private var stage: Stage = .statusLine
    private var fields: [Field] = []

    /// Takes one whole line, with its ending.
    mutating func add(_ line: [UInt8]) {
        let isEmpty = line.first == 0x0D || line.first == 0x0A
        switch stage {
        case .statusLine:
            guard !isEmpty else { return }
            let isInterim = line.split(separator: 0x20).dropFirst().first?.first == UInt8(ascii: "1")
            stage = isInterim ? .interimFields : .fields
        case .interimFields:
            if isEmpty { stage = .statusLine }
        case .fields:
            if isEmpty { stage = .complete } else { addField(line) }
        case .complete:
            // A trailer must not pass for a header: whatever checked the headers on the way has not seen it.
            break
        }
    }

    private mutating func addField(_ line: [UInt8]) {
        if line.first == 0x20 || line.first == 0x09 {
            let more = Self.trimmed(line[...])
            guard let last = fields.indices.last, !more.isEmpty else { return }
            fields[last].value += fields[last].value.isEmpty ? more : [0x20] + more
            fields[last].isFolded = true
        } else if let colon = line.firstIndex(of: UInt8(ascii: ":")) {
            let name = Self.text(Self.trimmed(line[..<colon])).lowercased()
            fields.append(Field(name: name, value: Self.trimmed(line[(colon + 1)...])))
        }
    }

    var headers: [String: String] {
        var joined: [String: String] = [:]
        for field in fields {
            let separator = joined[field.name] == nil ? "" : field.name == "set-cookie" ? "\n" : ", "
            joined[field.name, default: ""] += separator + Self.text(field.value)
        }
        return joined
    }

    /// Where a redirect leads, with the bytes escaped that a URL can't have.
    var location: String? {
        fields.first { $0.name == "location" && !$0.value.isEmpty }?.value.map { byte in
            (0x21...0x7E).contains(byte)
                ? String(Unicode.Scalar(byte)) : "%" + String(0x100 + Int(byte), radix: 16, uppercase: true).dropFirst()
        }
        .joined()
    }

    /// libcurl reports success when the connection closes among the headers.
    func requireComplete() throws(FetchError) {
        guard stage == .complete else { throw FetchError(malformed: "ended before its headers did") }
    }

    /// Checks that `received` is the whole body and nothing else, and decompresses it.
    func body(from received: Data, limit: Int) throws(FetchError) -> Data {
        let (lengths, framings) = (list("content-length"), list("transfer-encoding").filter { $0 != "identity" })
        // libcurl reads only the first line of these, and takes the last of several lengths.
        guard !fields.contains(where: { $0.isFolded && ["content-length", "transfer-encoding"].contains($0.name) }),
            framings == ["chunked"] || framings.isEmpty && lengths.allSatisfy({ Int($0) == received.count })
        else { throw FetchError(malformed: "has a Content-Length or a Transfer-Encoding that doesn't fit its body") }
        // Some servers name a coding for a body that they say is empty.
        if received.isEmpty, !lengths.isEmpty || !framings.isEmpty { return received }
        return try ContentCoding.decode(received, from: list("content-encoding"), limit: limit)
    }

    /// The members of a field that is a list with commas, in lower case.
    private func list(_ name: String) -> [String] {
        fields.filter { $0.name == name }.flatMap { $0.value.split(separator: UInt8(ascii: ",")) }
            .map { Self.text(Self.trimmed($0)).lowercased() }.filter { !$0.isEmpty }
    }

    private static func trimmed(_ bytes: ArraySlice<UInt8>) -> [UInt8] {
        let blanks: [UInt8] = [0x20, 0x09, 0x0D, 0x0A]
        var rest = bytes.drop(while: blanks.contains)
        while let last = rest.last, blanks.contains(last) { rest.removeLast() }
        return Array(rest)
    }

    /// What isn't UTF-8 is read as Latin-1, which HTTP once prescribed and which loses no byte.
    private static func text(_ bytes: [UInt8]) -> String {
        String(validating: bytes, as: UTF8.self) ?? String(String.UnicodeScalarView(bytes.map(Unicode.Scalar.init)))
    }
}

extension FetchError {
    init(malformed problem: String) { self.init(code: .network, message: "The response \(problem).") }
}
