import BulkheadManifest
import BulkheadProbeAPI
import BulkheadSystem
import Foundation
import Testing

@testable import BulkheadDiscovery
@testable import BulkheadHost

/// Where the fixtures have been built.
let products = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().deletingLastPathComponent()

/// A helper that no other test shares, run under the policy of `point`.
func privateHelper(for point: AppExtensionPoint, executable: String = "BulkheadEnhancedHelper") -> AppExtensionIdentity
{
    AppExtensionIdentity(
        binding: BindingRecord(point: point.id, bundleIdentifier: UUID().uuidString, name: "Probe", resources: []),
        executable: executable.hasPrefix("/") ? executable : products.appending(path: executable).path)
}

func makeProbe() -> ProbeClient { ProbeClient(privateHelper(for: .enhanced)) }

func workHelper(for point: AppExtensionPoint) -> AppExtensionIdentity {
    privateHelper(for: point, executable: "BulkheadWorkHelper")
}

func makeWork(at point: AppExtensionPoint = .work, host: (any Office)? = nil) -> WorkClient {
    WorkClient(at: point, workHelper(for: point), host: host)
}

extension AsyncSequence {
    func all() async throws -> [Element] { try await reduce(into: []) { $0.append($1) } }
}

/// Waits for something that is bound to happen, and fails the test if it doesn't. The limit allows for a busy machine.
func eventually(
    _ message: @autoclosure () -> String = "the condition", sourceLocation: SourceLocation = #_sourceLocation,
    _ condition: () async throws -> Bool
) async throws {
    let limit = ContinuousClock.now + .seconds(120)
    while try await !condition() {
        try #require(.now < limit, "Waited two minutes for \(message()).", sourceLocation: sourceLocation)
        try await Task.sleep(for: .milliseconds(5))
    }
}

func failure(sourceLocation: SourceLocation = #_sourceLocation, _ body: () async throws -> Any) async throws
    -> BulkheadError
{
    try await #require(throws: BulkheadError.self, sourceLocation: sourceLocation) { try await body() }
}

/// False once the process has been reaped.
func exists(_ process: Int32) -> Bool { kill(process, 0) == 0 }

/// False for a zombie too, which is all that is left of an orphan until the machine's init reaps it.
func isRunning(_ process: Int32) -> Bool {
    guard let status = try? FileHandle(forReadingAtPath: "/proc/\(process)/stat")?.readToEnd() else { return false }
    return !String(decoding: status, as: UTF8.self).contains(") Z ")
}

func isStopped(_ process: Int32) throws -> Bool {
    try String(contentsOfFile: "/proc/\(process)/stat", encoding: .utf8).contains(") T ")
}

/// As they are numbered here, which may not be as the parent's namespace numbers them.
func children(of parent: Int32) throws -> [Int32] {
    try FileManager.default.contentsOfDirectory(atPath: "/proc").compactMap { Int32($0) }.filter { process in
        let status = try? FileHandle(forReadingAtPath: "/proc/\(process)/status")?.readToEnd()
        return String(decoding: status ?? Data(), as: UTF8.self).contains("\nPPid:\t\(parent)\n")
    }
}

/// A folder that any user can use, and that removes itself.
final class Scratch: Sendable {
    let path = "/tmp/bulkhead-test-\(UUID().uuidString.prefix(8))"

    init() throws { try makeFolder("") }

    deinit { try? FileManager.default.removeItem(atPath: path) }

    @discardableResult
    func makeFolder(_ name: String) throws -> String {
        try FileManager.default.createDirectory(atPath: "\(path)/\(name)", withIntermediateDirectories: true)
        chmod("\(path)/\(name)", 0o777)
        return "\(path)/\(name)"
    }

    /// Copies with `cp`, so that no process forked here holds the file open for writing when it is run.
    @discardableResult
    func install(_ product: String, as name: String) async throws -> String {
        let destination = URL(filePath: "\(path)/\(name)")
        try FileManager.default.createDirectory(
            at: destination.deletingLastPathComponent(), withIntermediateDirectories: true)
        let source = products.appending(path: product).path
        _ = try await Program("/bin/sh", "-c", #"cp -R "$0" "$1" && chmod -R go=rX "$1""#, source, destination.path)
            .finish()
        return destination.path
    }
}

/// A child process whose output is gathered in files.
final class Program {
    let id: pid_t
    private let scratch: Scratch
    private var input: Int32

    convenience init(_ words: String...) throws { try self.init(words) }

    init(_ words: [String], environment: [String: String] = [:]) throws {
        scratch = try Scratch()
        var ends: [Int32] = [-1, -1]
        socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends)
        defer { close(ends[0]) }
        input = ends[1]
        var actions = posix_spawn_file_actions_t()
        posix_spawn_file_actions_init(&actions)
        defer { posix_spawn_file_actions_destroy(&actions) }
        posix_spawn_file_actions_adddup2(&actions, ends[0], 0)
        posix_spawn_file_actions_addopen(&actions, 1, scratch.path + "/1", O_WRONLY | O_CREAT, 0o600)
        posix_spawn_file_actions_addopen(&actions, 2, scratch.path + "/2", O_WRONLY | O_CREAT, 0o600)
        let variables = ProcessInfo.processInfo.environment.merging(environment) { $1 }.map { strdup("\($0)=\($1)") }
        var id = pid_t()
        try #require(
            posix_spawnp(&id, words[0], &actions, nil, words.map { strdup($0) } + [nil], variables + [nil]) == 0)
        self.id = id
    }

    deinit { close(input) }

    /// The other end of its standard input.
    func inputSocket() throws -> Socket {
        Socket(Descriptor(owning: try systemCall("fcntl") { fcntl(input, F_DUPFD_CLOEXEC, 0) }))
    }

    var lines: [String] { text(1).split(separator: "\n").map(String.init) }
    var errors: String { text(2) }

    /// Ends its input, waits for it to exit, and returns its status as a shell would: 128 more than a fatal signal.
    func finish(sourceLocation: SourceLocation = #_sourceLocation) async throws -> Int32 {
        close(exchange(&input, with: -1))
        var (status, reaped): (Int32, pid_t) = (0, 0)
        defer { if reaped == 0 { kill(id, SIGKILL) } }
        try await eventually("a program to exit, after \(lines) \(errors)", sourceLocation: sourceLocation) {
            reaped = waitpid(id, &status, WNOHANG)
            return reaped != 0
        }
        try #require(reaped == id, sourceLocation: sourceLocation)
        return status & 0x7F == 0 ? status >> 8 : 128 + status & 0x7F
    }

    private func text(_ descriptor: Int) -> String {
        (try? String(contentsOfFile: "\(scratch.path)/\(descriptor)", encoding: .utf8)) ?? ""
    }
}

let probeHost = products.appending(path: "BulkheadProbeHost").path

/// Runs the fixture host to its end, and returns the lines that it printed.
func runHost(_ steps: String..., at path: String = probeHost, environment: [String: String] = [:]) async throws
    -> [String]
{
    let host = try Program([path] + steps, environment: environment)
    #expect(try await host.finish() == 0, "\(steps): \(host.errors.suffix(4000))")
    return host.lines
}
