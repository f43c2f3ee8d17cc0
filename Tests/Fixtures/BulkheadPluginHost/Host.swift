import BulkheadFetch
import BulkheadPluginAPI
import Dispatch
import FoundationEssentials
import Glibc
import Observation

/// A host of separate extensions, which prints a line for each step that has a result.
///
///     BulkheadPluginHost POINT STEP[=ARGUMENT]...
@main
struct Host {
    let point: AppExtensionPoint
    var identity: AppExtensionIdentity?
    var monitor: AppExtensionPoint.Monitor?
    var shown: InstalledExtension?
    var client: (any Plugin)?

    static func main() async {
        let points: [String: AppExtensionPoint] = ["plugin": .plugin, "open": .open, "signed": .signed]
        var host = Host(point: points[CommandLine.arguments[1]]!)
        for step in CommandLine.arguments.dropFirst(2) {
            do {
                try await host.run(String(step.prefix { $0 != "=" }), String(step.drop { $0 != "=" }.dropFirst()))
            } catch let error as BulkheadError {
                say("\(error.code): \(error)")
            } catch {
                say("\(error)")
            }
        }
    }

    mutating func run(_ step: String, _ argument: String) async throws {
        func named() throws -> InstalledExtension { try point.installedExtensions.first { $0.id == argument }! }
        switch step {
        case "install": say(try await point.installExtension(at: argument).status)
        case "install--user": say(try await point.installExtension(at: argument, as: .userUnit).status)
        case "install--system": say(try await point.installExtension(at: argument, as: .systemUnit()).status)
        case "enable": try named().enable()
        case "disable": try named().disable()
        case "remove": try await named().remove()
        case "show": shown = try named()
        case "enable-shown": try shown?.enable()
        case "choose": (identity, client) = (try named().identity!, nil)
        case "grant", "grant-writable":
            client = makeClient(try identity!.granting(folder: argument, writable: step != "grant"))
        case "new-client": client = nil
        case "launcher": say(try point.launchMethod)
        case "counts": say(Self.counts(in: try await watch()))
        case "await-counts": try await awaitCounts(argument)
        case "await-stop": while !point.helpers.running.isEmpty { try await Task.sleep(for: .milliseconds(5)) }
        case "availability": try await followAvailability(argument)
        case "handle-log": HelperLogger.setHandler { say("\($0.helper)|\($0.level.map { "\($0)" } ?? "-")|\($0.text)") }
        case "pause": _ = await Task.detached { readLine() }.value
        case "shell": shell(argument)
        case "call-during": try await call(during: argument)
        case "until-allowed":
            let (inner, rest) = (argument.prefix { $0 != "=" }, argument.drop { $0 != "=" }.dropFirst())
            for _ in 0..<2000 {
                if try await client!.perform(String(inner), String(rest)) == "allowed" { return say("allowed") }
                try await Task.sleep(for: .milliseconds(5))
            }
        case "listen", "listen-late", "open", "send": try await runIdentityStep(step, argument)
        default:
            client = client ?? makeClient(identity)
            say(try await client!.perform(step, argument))
        }
    }

    func makeClient(_ identity: AppExtensionIdentity?) -> any Plugin {
        switch point {
        case .open: identity.map { OpenPluginClient($0) } ?? OpenPluginClient()
        case .signed: identity.map { SignedPluginClient($0) } ?? SignedPluginClient()
        default: PluginClient()
        }
    }

    mutating func watch() async throws -> AppExtensionPoint.Monitor {
        if monitor == nil { monitor = try await AppExtensionPoint.Monitor(appExtensionPoint: point) }
        return monitor!
    }

    static func counts(in monitor: AppExtensionPoint.Monitor) -> String {
        let state = monitor.state
        return "\(state.identities.count)/\(state.unapprovedCount)/\(state.disabledCount)"
    }

    /// Only an observed change makes it look again.
    mutating func awaitCounts(_ expected: String) async throws {
        let monitor = try await watch()
        for await counts in Observations({ Self.counts(in: monitor) }) where counts == expected { return say(counts) }
    }

    /// Makes one call after another while a command runs, and prints each failure.
    func call(during command: String) async throws {
        let client = makeClient(identity)
        let calls = Task {
            while !Task.isCancelled {
                do { _ = try await client.perform("echo", "") } catch is CancellationError {} catch { say(error) }
                try await Task.sleep(for: .milliseconds(1))
            }
        }
        await withCheckedContinuation { waiter in
            DispatchQueue(label: "shell").async { waiter.resume(returning: shell(command)) }
        }
        calls.cancel()
        _ = await calls.result
    }

    /// Prints the counts before and after a command that changes them.
    func followAvailability(_ command: String) async throws {
        var updates = AppExtensionIdentity.availabilityUpdates.makeAsyncIterator()
        say(await updates.next()!)
        shell(command)
        say(await updates.next()!)
    }
}

func say(_ value: Any) {
    let line = "\(value)\n"
    write(1, line, line.utf8.count)
}

func shell(_ command: String) {
    var process = pid_t()
    let words: [String] = ["bash", "-c", command]
    posix_spawn(&process, "/bin/bash", nil, nil, words.map { strdup($0) } + [nil], environ)
    waitpid(process, nil, 0)
}
