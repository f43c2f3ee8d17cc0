import BulkheadTesting
import BulkheadWorkshopAPI
import Foundation

/// A host for the tests that run ordinary programs under each launcher.
///
///     BulkheadWorkshopHost POINT sh SCRIPT [r:PATH | w:PATH]...
///     BulkheadWorkshopHost POINT lines SCRIPT | hasty SCRIPT | statistics | copy FROM TO | crash HOW | uploads FOLDER... | CHORE TEXT
///     BulkheadWorkshopHost POINT buffer MEBIBYTES | hold | pid | pause STEP... | inject METHOD
///     BulkheadWorkshopHost POINT input PATH WORD... | named NAME PATH SCRIPT | chosen WORDS JOURNAL MODELS SCRIPT | logs
///
/// It holds as many mebibytes as the variable BALLAST says.
@main
struct Host {
    static func main() async {
        let points: [AppExtensionPoint] = [
            .workshop, .bare, .equipped, .rationed, .plain, .communal, .free, .uploads, .tenants, .configured,
        ]
        let words = CommandLine.arguments
        let ballast = [UInt8](repeating: 1, count: (getenv("BALLAST").map { Int(atoi($0)) } ?? 0) << 20)
        defer { extendLifetime(ballast) }
        do {
            try await run(words[2], Array(words[3...]), at: points.first { $0.id == "bulkhead." + words[1] }!)
        } catch {
            say("\((error as? BulkheadError)?.code.description ?? "error"): \(error)\n")
            exit(1)
        }
    }

    static func say(_ text: String) { FileHandle.standardOutput.write(Data(text.utf8)) }

    static func run(_ step: String, _ words: [String], at point: AppExtensionPoint, with client: WorkshopClient? = nil)
        async throws
    {
        let workshop = client ?? WorkshopClient(at: point)
        switch step {
        case "sh":
            let files = try words.dropFirst().map { word in
                let path = String(word.dropFirst(2))
                return try word.hasPrefix("w:") ? SharedFile(writing: path) : SharedFile(reading: path)
            }
            let outcome = try await workshop.shell(words[0], files: files, name: "file")
            say(outcome.output + outcome.errors)
            exit(outcome.status ?? 128)
        case "checked": _ = try await workshop.run(Job("sh", "-c", words[0]) { $0.isChecked = true })
        case "lines": for try await line in try await workshop.lines(of: words[0]) { say(line + "\n") }
        case "hasty":
            _ = try await workshop.processID()
            do { _ = try await workshop.with(timeout: .seconds(2)).shell(words[0]) } catch let error as BulkheadError {
                say("\(error.code)\n")
            }
            _ = await Task.detached { readLine() }.value
            _ = try await workshop.processID()
        case "copy": try await workshop.copy(SharedFile(reading: words[0]), to: SharedFile(writing: words[1]))
        case "crash": try await workshop.crash(Crash(rawValue: words[0])!)
        case "statistics":
            _ = try await workshop.processID()
            if let how = words.first { try? await workshop.crash(Crash(rawValue: how)!) }
            await point.helpers.stop()
            let all = point.helpers.statistics
            let peak = all.recentUsage.first?.peakMemoryBytes ?? 0
            say(
                "\(all.calls) call, \(all.launches) launch, \(all.crashes) crashes, \(all.failures.isEmpty ? "peak of \(peak >> 20) MiB" : "\(all.failures)")\n"
            )
        case "buffer":
            let size = Int(words[0])! << 20
            say("\(try await workshop.sum(of: SharedBuffer(count: size) { _ = memset($0.baseAddress!, 1, size) }))\n")
        case "hold":
            try await workshop.hold(SharedFile(duplicating: STDIN_FILENO))
            say("held\n")
        case "pause":
            // It prints its helper's ID, and then waits for a line before it takes that step with the same client.
            say("\(try await workshop.processID())\n")
            _ = await Task.detached { readLine() }.value
            try await run(words[0], Array(words[1...]), at: point, with: workshop)
        case "input":
            let file = try SharedFile(reading: words[0])
            say(
                try await workshop.run(Job { ($0.words, $0.file, $0.isChecked) = (Array(words[1...]), file, true) })
                    .output)
        case "named":
            let outcome = try await workshop.shell(words[2], files: [SharedFile(reading: words[1])], name: words[0])
            say(outcome.output)
            exit(outcome.status ?? 128)
        case "chosen":
            let identity = try point.identity.granting(file: words[0], as: "words")
                .granting(file: words[1], as: "journal", writable: true).granting(folder: words[2], as: "models")
                .tighteningLimits(openFiles: 100)
            let tenant = WorkshopClient(at: point, identity)
            for _ in 1...2 { say(try await tenant.shell(words[3]).output) }
            say("\(point.helpers.statistics.templates) template\n")
        case "inject": TestHelper(WorkshopPeerHandler(workshop)).inject(.crash, into: words[0])
        case "logs": try await compareLogs(of: point)
        case "pid": say("\(try await workshop.processID())\n")
        case "uploads": try await upload(words, to: point)
        default: say(try await workshop.perform(Chore(rawValue: step)!, with: words.first ?? "") + "\n")
        }
    }

    /// Has two processes log, and prints what the host hears of each line.
    static func compareLogs(of point: AppExtensionPoint) async throws {
        let (entries, sender) = AsyncStream<HelperLogger.Entry>.makeStream()
        HelperLogger.setHandler { sender.yield($0) }
        var heard = entries.makeAsyncIterator()
        let (first, second) = (WorkshopClient(at: point), WorkshopClient(at: point))
        let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
        for client in [
            first, first.with(metadata: ["traceparent": parent]), second.with(metadata: ["traceparent": "x] y"]),
        ] {
            _ = try await client.perform(.log, with: "[text #1] stays")
            let entry = await heard.next()!
            let process = point.helpers.running.firstIndex { $0.processID == entry.processID }!
            say(
                "\(process) \(entry.call!.method) \(entry.call!.number) \(entry.call!.traceParent ?? "-") \(entry.text)\n"
            )
        }
        HelperLogger.setHandler(nil)
    }

    /// Prints what each folder's helper finds there, and the most helpers that have run at once.
    static func upload(_ folders: [String], to point: AppExtensionPoint) async throws {
        let identity = try await AppExtensionPoint.Monitor(appExtensionPoint: point).identities[0]
        let calls = try folders.map { folder in
            let client = WorkshopClient(at: point, try identity.granting(folder: folder, writable: true))
            return Task { try await client.perform(.occupy, with: "100") }
        }
        let watcher = Task {
            var most = 0
            repeat {
                most = max(most, point.helpers.running.count)
            } while (try? await Task.sleep(for: .milliseconds(2)))
                != nil
            return most
        }
        for call in calls { say("\(try await call.value) ") }
        watcher.cancel()
        say("in at most \(await watcher.value)\n")
    }
}
