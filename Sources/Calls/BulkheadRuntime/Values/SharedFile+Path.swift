internal import BulkheadSystem
internal import Synchronization

extension SharedFile {
    /// Gives `body` a path to this file, for a program or a library that takes no descriptor.
    ///
    /// The path can be opened and sought in until `body` returns. It leads to the file itself where the sandbox allows
    /// exactly the access that was handed, and otherwise to a copy in the helper's temporary folder. If the file was
    /// handed for writing, whatever is at the path when `body` returns or throws is written to it. If it was handed
    /// only for writing, the copy starts empty. A pipe that was handed for reading is first read to its end.
    ///
    /// - Parameter name: The path's last part, for code that goes by a file's extension. It may be a stranger's text:
    ///   anything but letters, digits, spaces and `.-_+` becomes `_`, and a long name loses its start.
    /// - Throws: What `body` throws. Otherwise ``BulkheadError`` with the code `systemFailure`, or `permissionDenied` in
    ///   a helper with `EnhancedSecurity()` that lacks the permission `TemporaryFolder`.
    public nonisolated(nonsending) func withPath<Result>(
        named name: String, _ body: nonisolated(nonsending) (String) async throws -> Result
    ) async throws -> Result {
        let (file, loop) = (try opened(), try EventLoop.shared())
        let cancellation = StandIn.Cancellation()
        return try await withTaskCancellationHandler {
            let standIn = try await loop.perform { try StandIn(for: file, named: name, cancellation: cancellation) }
            let result: Result
            do { result = try await body(standIn.path) } catch {
                try? await loop.perform(standIn.finish)
                throw error
            }
            try await loop.perform(standIn.finish)
            return result
        } onCancel: {
            cancellation.isSet.store(true, ordering: .relaxed)
        }
    }

    /// The same, for code that isn't async. The calling thread does any copying.
    public func withPath<Result>(named name: String, _ body: (String) throws -> Result) throws -> Result {
        let standIn = try StandIn(for: opened(), named: name, cancellation: StandIn.Cancellation())
        let result: Result
        do { result = try body(standIn.path) } catch {
            try? standIn.finish()
            throw error
        }
        try standIn.finish()
        return result
    }
}
