import Bulkhead
import BulkheadWorkshopAPI
import Foundation

@main
struct Helper: WorkshopExtension {
    @AppExtensionPoint.Bind var bare: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.bare") }
    @AppExtensionPoint.Bind var equipped: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.equipped") }
    @AppExtensionPoint.Bind var rationed: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.rationed") }
    @AppExtensionPoint.Bind var plain: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.plain") }
    @AppExtensionPoint.Bind var communal: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.communal") }
    @AppExtensionPoint.Bind var free: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.free") }
    @AppExtensionPoint.Bind var uploads: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.uploads") }
    @AppExtensionPoint.Bind var tenants: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.tenants") }
    @AppExtensionPoint.Bind var configured: AppExtensionPoint { AppExtensionPoint.Identifier("bulkhead.configured") }

    func helperWillStop() { FileHandle.standardError.write(Data("It will stop.\n".utf8)) }

    func processID() -> Int32 { getpid() }

    func run(_ job: Job) async throws -> Outcome {
        let program = HelperProgram(
            job.words[0], arguments: Array(job.words.dropFirst()), environment: job.environment,
            workingDirectory: job.folder,
            input: job.data.map { .data($0) } ?? job.file.map { .file($0) } ?? .nothing,
            combinesOutput: job.combinesOutput)
        let result = try await program.run(outputLimitBytes: job.outputLimitBytes)
        if job.isChecked { try result.checked() }
        return Outcome(
            String(decoding: result.standardOutput, as: UTF8.self),
            errors: String(decoding: result.standardError, as: UTF8.self), status: result.status, signal: result.signal)
    }

    func shell(_ script: String, files: [SharedFile], name: String) async throws -> Outcome {
        func run(_ files: ArraySlice<SharedFile>, paths: [String]) async throws -> Outcome {
            guard let file = files.first else {
                return try await self.run(Job("bash", "-c", script, "bash") { $0.words += paths })
            }
            return try await file.withPath(named: name) { try await run(files.dropFirst(), paths: paths + [$0]) }
        }
        return try await run(files[...], paths: [])
    }

    func lines(of script: String) -> AsyncThrowingStream<String, any Error> {
        AsyncThrowingStream(sending: { send in
            try await HelperProgram("bash", arguments: ["-c", script]).run(readingLines: { try await send($0) })
                .checked()
        })
    }

    func copy(_ input: SharedFile, to output: SharedFile) throws {
        try input.withPath(named: "input") { source in
            try output.withPath(named: "output") { target in
                try Data(contentsOf: URL(filePath: source)).write(to: URL(filePath: target), options: .atomic)
            }
        }
    }

    func perform(_ chore: Chore, with text: String) async throws -> String { try await chore.perform(with: text) }

    func sum(of buffer: SharedBuffer) async throws -> Int {
        let sum = stride(from: 0, to: buffer.count, by: 4096).reduce(0) { $0 + Int(buffer[$1]) }
        try await Task.sleep(for: .milliseconds(500))
        extendLifetime(buffer)
        return sum
    }

    func spill(_ count: Int, into file: SharedFile) -> AsyncThrowingStream<Int, any Error> {
        AsyncThrowingStream(sending: { _ in
            _ = file.withDescriptor { write($0, [UInt8](repeating: UInt8(ascii: "x"), count: count), count) }
        })
    }

    func hold(_ file: SharedFile) async throws {
        try await Task.sleep(for: .milliseconds(500))
        extendLifetime(file)
    }

    func crash(_ how: Crash) { how.happen() }
}
