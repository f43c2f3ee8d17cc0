@_exported public import Bulkhead
public import FoundationEssentials

/// HTTP for a helper that has no network. `FetchClient()` reaches the hosts of the helper's `FetchHost` permissions, and
/// no others, through a stock helper that its host starts.
public protocol Fetch: Sendable {
    /// Makes a request, and follows up to ten redirects. Any status is a response; only a failure to get one throws.
    func response(to request: FetchRequest) async throws -> FetchResponse
}

extension Fetch {
    /// Makes a GET request.
    public func get(_ url: String) async throws -> FetchResponse { try await response(to: FetchRequest(url)) }
}

/// An HTTP request.
public struct FetchRequest: Codable, Hashable, Sendable {
    /// With `https` or, for a host that has that exception, `http`. It can't hold a user's name or a password.
    public var url: String
    /// In capitals.
    public var method: String
    /// Those that steer the connection, such as `Host`, are refused. `Authorization` and `Cookie` don't follow a redirect
    /// to another origin.
    public var headers: [String: String]
    /// What is sent, if anything.
    public var body: Data?

    /// A GET, unless `method` says otherwise.
    public init(_ url: String, method: String = "GET", headers: [String: String] = [:], body: Data? = nil) {
        (self.url, self.method, self.headers, self.body) = (url, method, headers, body)
    }
}

/// An HTTP response.
public struct FetchResponse: Codable, Hashable, Sendable {
    /// Where it came from, after any redirects.
    public var url: String
    /// Such as 200.
    public var status: Int
    /// By names in lower case. The values of a repeated one are joined with commas, except those of `set-cookie`, which
    /// can hold commas and so are a line each.
    public var headers: [String: String]
    /// Decompressed, and at most 48 MiB.
    public var body: Data

    /// For a test's stand-in.
    public init(url: String, status: Int, headers: [String: String] = [:], body: Data = Data()) {
        (self.url, self.status, self.headers, self.body) = (url, status, headers, body)
    }
}

/// Why there is no response.
public struct FetchError: LocalizedError, Codable, Hashable, CustomStringConvertible {
    /// What went wrong, for a program to branch on. Later versions may add codes.
    public struct Code: Codable, Hashable, Sendable, CustomStringConvertible {
        /// The code's name.
        public let description: String

        private init(_ name: String = #function) { description = name }

        /// The URL, the method or a header is not valid, or not allowed.
        public static var badRequest: Code { Code() }
        /// The request, or a redirect, is to a host that has not been declared, or is plain HTTP with no exception.
        public static var hostNotAllowed: Code { Code() }
        /// The server's certificate, protocol version or ciphers are not good enough.
        public static var insecureConnection: Code { Code() }
        /// The server's public key is none of those that are pinned.
        public static var pinMismatch: Code { Code() }
        /// There were more than ten redirects.
        public static var tooManyRedirects: Code { Code() }
        /// The response is over the limit.
        public static var tooLarge: Code { Code() }
        /// The server can't be found or reached, or the transfer broke off.
        public static var network: Code { Code() }
    }

    /// What went wrong.
    public let code: Code
    /// What went wrong, for a person.
    public let message: String

    /// For a test's stand-in.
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
