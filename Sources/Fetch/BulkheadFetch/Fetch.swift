@_exported public import Bulkhead
public import FoundationEssentials

/// Makes HTTP requests for a helper that has no network access.
///
/// Create a `FetchClient()` in the helper. The client can reach only the servers that the helper's `FetchHost`
/// permissions name. The host starts Bulkhead's `bulkhead-fetch` helper, which makes the requests.
public protocol Fetch: Sendable {
    /// Makes a request, follows up to ten redirects, and returns the final response.
    ///
    /// A response with any HTTP status, such as 404, is returned and not thrown. Cancelling the task stops the
    /// transfer.
    ///
    /// - Throws: ``FetchError`` if the request is refused or gets no usable response. Like any call to a helper, this
    ///   one can also throw `BulkheadError`, for example when it times out.
    func response(to request: FetchRequest) async throws -> FetchResponse
}

extension Fetch {
    /// Makes a GET request, with the same redirects, errors and cancellation as ``response(to:)``.
    public func get(_ url: String) async throws -> FetchResponse { try await response(to: FetchRequest(url)) }
}

/// An HTTP request.
public struct FetchRequest: Codable, Hashable, Sendable {
    /// The URL to request.
    ///
    /// The scheme must be `https`, or `http` if the server's `FetchHost` permission allows plain HTTP. The URL can't
    /// contain a user name or a password.
    public var url: String
    /// The HTTP method, in capital letters.
    public var method: String
    /// The request's headers.
    ///
    /// Headers that control the connection, such as `Host`, are refused. `Authorization` and `Cookie` are dropped when
    /// a redirect leads to another origin.
    ///
    /// A request accepts gzip and deflate, or neither if it has a `Range`. Other encodings are dropped from your own
    /// `Accept-Encoding`.
    public var headers: [String: String]
    /// The request's body, or nil to send none.
    public var body: Data?

    /// Creates a request, which is a GET unless you give another `method`.
    public init(_ url: String, method: String = "GET", headers: [String: String] = [:], body: Data? = nil) {
        (self.url, self.method, self.headers, self.body) = (url, method, headers, body)
    }
}

/// An HTTP response.
public struct FetchResponse: Codable, Hashable, Sendable {
    /// The URL that the response came from, after any redirects.
    public var url: String
    /// The HTTP status code, such as 200.
    public var status: Int
    /// The response's headers, keyed by their names in lower case.
    ///
    /// The values of a repeated header are joined with commas. The values of `set-cookie` can contain commas, so they
    /// are joined with line feeds instead. Trailers, and the headers of interim responses, are left out.
    public var headers: [String: String]
    /// The decompressed body, which is at most 48 MiB.
    public var body: Data

    /// Creates a response, for a test's own implementation of ``Fetch``.
    public init(url: String, status: Int, headers: [String: String] = [:], body: Data = Data()) {
        (self.url, self.status, self.headers, self.body) = (url, status, headers, body)
    }
}

/// The reason why a request got no response.
public struct FetchError: LocalizedError, Codable, Hashable, CustomStringConvertible {
    /// A kind of failure, for your code to branch on.
    ///
    /// Later versions may add codes.
    public struct Code: Codable, Hashable, Sendable, CustomStringConvertible {
        /// The code's name.
        public let description: String

        private init(_ name: String = #function) { description = name }

        /// The URL, the method or a header is not valid, or not allowed.
        public static var badRequest: Code { Code() }
        /// The request or a redirect goes to a server that no permission names, or uses plain HTTP without permission.
        public static var hostNotAllowed: Code { Code() }
        /// The server's certificate, TLS version or ciphers don't meet Bulkhead's requirements.
        public static var insecureConnection: Code { Code() }
        /// The server's public key matches none of the pinned keys.
        public static var pinMismatch: Code { Code() }
        /// There were more than ten redirects.
        public static var tooManyRedirects: Code { Code() }
        /// The response is over the size limit.
        public static var tooLarge: Code { Code() }
        /// The server can't be found or reached, or its response is cut short or malformed.
        public static var network: Code { Code() }
    }

    /// The kind of failure.
    public let code: Code
    /// A message that explains the failure to a person.
    public let message: String

    /// Creates an error, for a test's own implementation of ``Fetch``.
    public init(code: Code, message: String) { (self.code, self.message) = (code, message) }

    /// The message.
    public var description: String { message }
    /// The message.
    public var errorDescription: String? { message }
}

extension AppExtensionPoint {
    /// The point of the stock helper, which the permission `FetchHost` leads to.
    @Definition package static var fetch: AppExtensionPoint {
        Name("fetch")
        Interface(Fetch.self)
        EnhancedSecurity()
        Network(reason: "to make requests for another helper, to that helper's declared hosts")
        MemoryLimit(mebibytes: 2048)
        CallWindow(calls: 16)
    }
}
