import BulkheadFetch
import BulkheadRuntime
import BulkheadSystem
import CBulkheadCurl
import FoundationEssentials

/// One request on a handle of its own, so that no cookie, connection, TLS session or cache outlives it.
final class Transfer {
    enum Outcome {
        case response(FetchResponse)
        /// `location` is a whole URL.
        case redirect(status: Int, location: String)
    }

    static let tooLarge: FetchError = FetchError(
        code: .tooLarge,
        message:
            "The response is over the limit of \(largestBody >> 20) MiB, or \(largestHeaders >> 10) KiB of headers.")

    private static let largestBody: Int = 48 << 20
    private static let largestHeaders: Int = 256 << 10
    /// For TLS 1.2; all of TLS 1.3 has forward secrecy. Level 2 refuses RSA under 2,048 bits, curves under 224, and SHA-1.
    private static let ciphers: String = "ECDHE+AESGCM:ECDHE+CHACHA20:@SECLEVEL=2"

    private let curl: UnsafeMutableRawPointer? = curl_easy_init()
    /// libcurl keeps this address, so it is freed after the handle.
    private let problem: UnsafeMutablePointer<CChar> = .allocate(capacity: Int(CURL_ERROR_SIZE))
    private var headerList: UnsafeMutablePointer<curl_slist>?
    private var head: ResponseHead = ResponseHead()
    private var headerBytes: Int = 0
    private var body: Data = Data()
    private var isTooLarge: Bool = false

    /// Another TLS library would read the ciphers differently, and might take weaker ones.
    static func prepare() throws(FetchError) {
        let library = curl_version_info(CURLVERSION_FIRST)?.pointee.ssl_version.map { String(cString: $0) } ?? "no TLS"
        guard library.hasPrefix("OpenSSL"), curl_global_init(Int(CURL_GLOBAL_SSL)) == CURLE_OK else {
            throw FetchError(
                code: .insecureConnection,
                message: "bulkhead-fetch needs a libcurl that uses OpenSSL, and this has \(library).")
        }
    }

    deinit {
        curl_easy_cleanup(curl)
        curl_slist_free_all(headerList)
        problem.deallocate()
    }

    /// It waits, which a handler may.
    func perform(_ request: FetchRequest, to target: Target, authorities: OpenFile?) throws -> Outcome {
        problem.pointee = 0
        try secure(for: target, authorities: authorities)
        try describe(request)
        try listen()
        let result = withExtendedLifetime((self, target)) { curl_easy_perform(curl) }
        try Task.checkCancellation()
        try check(result)
        try head.requireComplete()
        var status = 0
        bulkhead_curl_get(curl, CURLINFO_RESPONSE_CODE, &status)
        if [301, 302, 303, 307, 308].contains(status), let location = head.location {
            return .redirect(status: status, location: target.resolve(location))
        }
        // The headers of these describe a body that is not sent.
        let hasBody = request.method != "HEAD" && status != 204 && status != 304
        let decoded = hasBody ? try head.body(from: body, limit: Self.largestBody) : Data()
        return .response(FetchResponse(url: target.url, status: status, headers: head.headers, body: decoded))
    }

    /// A setting that libcurl refuses fails the request, so none is ever made without it.
    private func secure(for target: Target, authorities: OpenFile?) throws {
        try set(CURLOPT_ERRORBUFFER, problem)
        try set(CURLOPT_CURLU, UnsafeRawPointer(target.parsed))
        try set(CURLOPT_PROXY, "")
        try set(CURLOPT_SSL_CIPHER_LIST, Self.ciphers)
        for (option, value) in [
            (CURLOPT_FOLLOWLOCATION, 0), (CURLOPT_SSL_VERIFYPEER, 1), (CURLOPT_SSL_VERIFYHOST, 2),
            (CURLOPT_NOSIGNAL, 1),
            (CURLOPT_SSLVERSION, Int(CURL_SSLVERSION_TLSv1_2)),
        ] {
            try check(bulkhead_curl_set_number(curl, option, value))
        }
        if !target.pins.isEmpty {
            try set(CURLOPT_PINNEDPUBLICKEY, target.pins.map { "sha256//" + $0 }.joined(separator: ";"))
        }
        guard let authorities else { return }
        // Only from 7.77 does libcurl take them from memory.
        try set(CURLOPT_CAINFO, "/proc/self/fd/\(authorities.number)")
        try set(CURLOPT_CAPATH, nil)
    }

    private func describe(_ request: FetchRequest) throws {
        let hasBody = request.body != nil || ["POST", "PUT", "PATCH"].contains(request.method)
        if hasBody {
            let bytes = [UInt8](request.body ?? Data()) + [0]
            try check(bulkhead_curl_set_number(curl, CURLOPT_POSTFIELDSIZE, bytes.count - 1))
            try set(CURLOPT_COPYPOSTFIELDS, bytes)
        }
        if request.method == "HEAD" { try check(bulkhead_curl_set_number(curl, CURLOPT_NOBODY, 1)) }
        try set(CURLOPT_CUSTOMREQUEST, request.method)
        // To libcurl, "Name;" is an empty header, and "Name:" is none where it would have added its own.
        var lines = request.sentHeaders.map { $1.allSatisfy(\.isWhitespace) ? "\($0);" : "\($0): \($1)" } + ["Expect:"]
        if !request.headers.keys.contains(where: { $0.lowercased() == "content-type" }) {
            lines.append("Content-Type:")
        }
        for line in lines { headerList = curl_slist_append(headerList, line) ?? headerList }
        try set(CURLOPT_HTTPHEADER, headerList)
    }

    /// The callbacks run only inside `curl_easy_perform`, on this thread and so in this task.
    private func listen() throws {
        for option in [CURLOPT_WRITEDATA, CURLOPT_HEADERDATA] {
            try set(option, Unmanaged.passUnretained(self).toOpaque())
        }
        try check(
            bulkhead_curl_set_receiver(curl, CURLOPT_WRITEFUNCTION) { bytes, _, count, transfer in
                Unmanaged<Transfer>.fromOpaque(transfer!).takeUnretainedValue().addBody(
                    UnsafeRawBufferPointer(start: bytes, count: count))
            })
        try check(
            bulkhead_curl_set_receiver(curl, CURLOPT_HEADERFUNCTION) { bytes, _, count, transfer in
                Unmanaged<Transfer>.fromOpaque(transfer!).takeUnretainedValue().addHeader(
                    UnsafeRawBufferPointer(start: bytes, count: count))
            })
        try check(bulkhead_curl_set_progress(curl) { _, _, _, _, _ in Task.isCancelled ? 1 : 0 })
        try check(bulkhead_curl_set_number(curl, CURLOPT_NOPROGRESS, 0))
    }

    /// These return how many bytes they took. Fewer than all ends the transfer.
    private func addBody(_ bytes: UnsafeRawBufferPointer) -> Int {
        isTooLarge = body.count + bytes.count > Self.largestBody
        if !isTooLarge { body.append(contentsOf: bytes) }
        return isTooLarge ? 0 : bytes.count
    }

    private func addHeader(_ bytes: UnsafeRawBufferPointer) -> Int {
        headerBytes += bytes.count
        isTooLarge = headerBytes > Self.largestHeaders
        if !isTooLarge { head.add(Array(bytes)) }
        return isTooLarge ? 0 : bytes.count
    }

    private func set(_ option: CURLoption, _ value: UnsafeRawPointer?) throws {
        try check(bulkhead_curl_set_pointer(curl, option, value))
    }

    private func check(_ result: CURLcode) throws {
        guard result != CURLE_OK else { return }
        guard !isTooLarge else { throw Self.tooLarge }
        let code: FetchError.Code =
            switch result {
            case CURLE_SSL_PINNEDPUBKEYNOTMATCH: .pinMismatch
            case CURLE_SSL_CONNECT_ERROR, CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CIPHER, CURLE_SSL_CACERT_BADFILE:
                .insecureConnection
            default: .network
            }
        let detail = problem.pointee == 0 ? String(cString: curl_easy_strerror(result)) : String(cString: problem)
        throw FetchError(code: code, message: "The request failed: \(detail.printable).")
    }
}
