internal import BulkheadDiscovery
internal import BulkheadSystem
internal import Glibc

/// Waits for whoever is replacing a helper's files, so that a launch which meets them half done doesn't fail its call.
///
/// The whole folder can be replaced too, because the host searches where its own executable was when it started.
enum Upgrade {
    /// Files that never stop changing must not hold back a real error for long.
    private static let patience: Duration = .seconds(2)
    /// For when an installer, or a writer that has the executable open, is known to be still at work.
    private static let installerPatience: Duration = .seconds(10)

    static func canCause(_ error: any Error) -> Bool {
        [.launchFailed, .invalidExtension, .helperNotFound].contains((error as? BulkheadError)?.code)
    }

    /// Repeats `attempt` for as long as it fails while the executable or its folder is changing. It blocks meanwhile.
    static func waitOut<Value, Failure>(
        of executable: String, isSeparate: Bool = false, _ attempt: (FileSnapshot) throws(Failure) -> Value
    ) throws(Failure) -> Value {
        let began = Instant.now
        var limit = began + patience
        while true {
            let files = FileSnapshot(of: executable)
            do { return try attempt(files) } catch {
                guard canCause(error) else { throw error }
                let isBeingWritten = ((error as? BulkheadError)?.cause as? SystemError)?.number == ETXTBSY
                let isInstalling = isBeingWritten || isSeparate && ExtensionInstaller.isAtWork(on: executable)
                if isInstalling { limit = began + installerPatience }
                guard isInstalling || files.hasChanged || files.isRecent, .now < limit else { throw error }
                usleep(20_000)
            }
        }
    }

    /// The same, for a search among the helpers that ship with this program.
    static func waitOutOwn<Value, Failure>(_ search: () throws(Failure) -> Value) throws(Failure) -> Value {
        guard let host = try? CurrentProcess.executablePath() else { return try search() }
        return try waitOut(of: host) { _ throws(Failure) in try search() }
    }
}
