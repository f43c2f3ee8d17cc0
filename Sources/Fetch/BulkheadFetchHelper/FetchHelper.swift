import BulkheadFetch
import BulkheadLaunch
import BulkheadManifest
import BulkheadSystem
import Glibc

/// Makes requests for one other helper. Which hosts that may reach is in the client's description from their host, never in a request.
@main
struct FetchHelper: FetchExtension {
    private static let mostRedirects: Int = 10

    private let hosts: [Permission] = Inheritance.clientDescription?.permissions.filter { $0.kind == .fetchHost } ?? []
    /// Those that the host trusts, if they aren't the system's.
    private let authorities: OpenFile?

    init() throws {
        authorities = try Inheritance.clientDescription?.authorities.map(OpenFile.holding)
        signal(SIGPIPE, SIG_IGN)
        try Transfer.prepare()
    }

    func response(to original: FetchRequest) throws -> FetchResponse {
        var request = original
        try request.validate()
        var target = try Target(request.url, among: hosts, isRedirect: false)
        for _ in 0...Self.mostRedirects {
            let (response, location) = try Transfer().perform(request, to: target, authorities: authorities)
            guard [301, 302, 303, 307, 308].contains(response.status), let location else { return response }
            let next = try Target(location, among: hosts, isRedirect: true)
            request.follow(status: response.status, toOtherOrigin: next.origin != target.origin)
            target = next
        }
        throw FetchError(
            code: .tooManyRedirects, message: "The request was redirected more than \(Self.mostRedirects) times.")
    }
}
