import BulkheadFetch
import BulkheadManifest
import BulkheadRuntime
import CBulkheadCurl

/// A URL that a request may go to. libcurl parses it once, and is given that same parse, so what is checked is what is
/// used.
final class Target {
    let parsed: OpaquePointer
    private(set) var pins: [String] = []

    init(_ url: String, among hosts: [Permission], isRedirect: Bool) throws(FetchError) {
        guard let parsed = curl_url() else {
            throw FetchError(code: .network, message: "There is no memory for a URL.")
        }
        self.parsed = parsed
        let subject = isRedirect ? "The request was redirected to" : "The request is for"
        guard !url.utf8.contains(0), curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK,
            let scheme = part(CURLUPART_SCHEME), ["https", "http"].contains(scheme),
            let host = part(CURLUPART_HOST)?.lowercased()
        else {
            throw FetchError(
                code: .badRequest,
                message:
                    "\(subject) \(String(url.prefix(200)).debugDescription), which is not a whole https or http URL.")
        }
        guard [CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_ZONEID].allSatisfy({ part($0) == nil }) else {
            throw FetchError(
                code: .badRequest, message: "\(subject) a URL with a user's name, a password or a zone in it.")
        }
        // Bytes are compared, since some other characters are equivalent to ASCII's.
        guard host.isHostName, part(CURLUPART_HOST)?.utf8.allSatisfy({ $0 < 0x80 }) == true,
            let permission = hosts.first(where: { $0.subject.utf8.elementsEqual(host.utf8) })
        else {
            let declared = hosts.isEmpty ? "none" : hosts.map(\.subject).joined(separator: ", ")
            throw FetchError(
                code: .hostNotAllowed,
                message:
                    "\(subject) '\(host.printable)', which is not among the hosts declared with FetchHost: \(declared)."
            )
        }
        guard scheme == "https" || permission.allowsPlainHTTP == true else {
            throw FetchError(
                code: .hostNotAllowed,
                message: "\(subject) '\(host)' over plain HTTP, which needs FetchHost's allowsPlainHTTP.")
        }
        pins = permission.pins ?? []
    }

    deinit { curl_url_cleanup(parsed) }

    var url: String { part(CURLUPART_URL) ?? "" }
    var origin: [String?] { [part(CURLUPART_SCHEME), part(CURLUPART_HOST)?.lowercased(), part(CURLUPART_PORT)] }

    /// The whole URL that `reference` means from here. One that means nothing is returned as it is.
    func resolve(_ reference: String) -> String {
        guard let copy = curl_url_dup(parsed) else { return reference }
        defer { curl_url_cleanup(copy) }
        guard curl_url_set(copy, CURLUPART_URL, reference, 0) == CURLUE_OK else { return reference }
        return Self.part(CURLUPART_URL, of: copy) ?? reference
    }

    private func part(_ which: CURLUPart) -> String? { Self.part(which, of: parsed) }

    private static func part(_ which: CURLUPart, of url: OpaquePointer) -> String? {
        var text: UnsafeMutablePointer<CChar>?
        defer { curl_free(text) }
        return curl_url_get(url, which, &text, 0) == CURLUE_OK ? text.map { String(cString: $0) } : nil
    }
}
