import BulkheadFetch

extension FetchRequest {
    /// With these a caller could address another site behind the same server, or hide a second request in the first.
    private static let reservedHeaders: Set<String> = [
        "host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer", "keep-alive", "expect",
        "proxy-authorization", "proxy-connection",
    ]

    func validate() throws(FetchError) {
        guard !method.isEmpty, method.utf8.allSatisfy({ (0x41...0x5A).contains($0) }),
            !["CONNECT", "TRACE"].contains(method)
        else {
            throw FetchError(code: .badRequest, message: "\(method.debugDescription) is not a method that can be used.")
        }
        for (name, value) in headers {
            let isToken = name.allSatisfy {
                $0.isASCII && ($0.isLetter || $0.isNumber) || "!#$%&'*+-.^_`|~".contains($0)
            }
            guard isToken, !name.isEmpty, !Self.reservedHeaders.contains(name.lowercased()) else {
                throw FetchError(
                    code: .badRequest, message: "\(name.debugDescription) is not a header that can be set.")
            }
            guard value.utf8.allSatisfy({ $0 >= 0x20 && $0 != 0x7F || $0 == 0x09 }) else {
                throw FetchError(code: .badRequest, message: "The header '\(name)' has a control character in it.")
            }
        }
    }

    /// With an `Accept-Encoding` that names only what can be decoded.
    var sentHeaders: [String: String] {
        let given = headers.filter { $0.key.lowercased() == "accept-encoding" }
        // A range of a compressed body can't be decoded.
        let usual = headers.keys.contains { $0.lowercased() == "range" } ? [] : ContentCoding.supported
        let wanted = given.values.flatMap { $0.split(separator: ",") }.map { String($0.filter { !$0.isWhitespace }) }
        let accepted = (given.isEmpty ? usual : wanted).filter { choice in
            ContentCoding.supported.contains(choice.prefix { $0 != ";" }.lowercased())
        }
        var sent = headers.filter { given[$0.key] == nil }
        sent["Accept-Encoding"] = accepted.isEmpty ? "identity" : accepted.joined(separator: ", ")
        return sent
    }

    /// Becomes the request that a redirect asks for.
    mutating func follow(status: Int, toOtherOrigin: Bool) {
        var dropped = toOtherOrigin ? ["authorization", "cookie"] : []
        if status == 303 && method != "HEAD" || status <= 302 && method == "POST" {
            (method, body) = ("GET", nil)
            dropped += ["content-type", "content-encoding", "content-language"]
        }
        headers = headers.filter { !dropped.contains($0.key.lowercased()) }
    }
}
