import ArchiveAPI
import Bulkhead
import Dispatch
import Glibc

/// The host. It opens the archive and writes the files, and never looks inside either.
@main
struct ArchiveCommand {
    static func main() async {
        let options = Options(CommandLine.arguments.dropFirst())
        let work = Task { await run(options) }
        signal(SIGINT, SIG_IGN)
        let interrupts = DispatchSource.makeSignalSource(signal: SIGINT)
        interrupts.setEventHandler { @Sendable in work.cancel() }
        interrupts.activate()
        let status = await work.value
        withExtendedLifetime(interrupts) { exit(status) }
    }

    private static func run(_ options: Options) async -> Int32 {
        var console = Console(showsProgress: options.showsProgress && options.command == .extract)
        var status: Int32 = 0
        do {
            let archive =
                try options.file == "-" ? SharedFile(duplicating: STDIN_FILENO) : SharedFile(reading: options.file)
            console.totalBytes = archive.withDescriptor(size)
            let unpacker = UnpackerClient(host: console)
            switch options.command {
            case .list:
                for try await entry in try await unpacker.entries(of: archive) { print(entry.listing) }
                try Task.checkCancellation()
            case .extract:
                let extraction = Extraction(folder: options.output, limitMebibytes: options.limitMebibytes)
                try await extraction.write(unpacker.contents(of: archive)) { entry, problem in
                    console.report("skipped \(entry.name)", problem)
                    status = 1
                }
            }
            console.clearProgress()
            return status
        } catch is CancellationError {
            console.report("archive", Failure("interrupted"))
            return 128 + SIGINT
        } catch {
            console.report("archive", error)
            return 1
        }
    }

    private static func size(of descriptor: Int32) -> Int {
        var status = stat()
        return fstat(descriptor, &status) == 0 ? status.st_size : 0
    }
}
