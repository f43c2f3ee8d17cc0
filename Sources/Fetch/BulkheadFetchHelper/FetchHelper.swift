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
        try Transfer.prepare()
    }

    func response(to original: FetchRequest) throws -> FetchResponse {
        var request = original
        try request.validate()
        var target = try Target(request.url, among: hosts, isRedirect: false)
        for _ in 0...Self.mostRedirects {
            switch try Transfer().perform(request, to: target, authorities: authorities) {
            case .response(let response): return response
            case .redirect(let status, let location):
                let next = try Target(location, among: hosts, isRedirect: true)
                request.follow(status: status, toOtherOrigin: next.origin != target.origin)
                target = next
            }
        }
        throw FetchError(
            code: .tooManyRedirects, message: "The request was redirected more than \(Self.mostRedirects) times.")
    }
}
