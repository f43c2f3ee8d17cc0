internal import BulkheadSystem
internal import Synchronization

extension SharedFile {
    /// Calls `body` with a path to this file, for a program or a library that can't take a file descriptor.
    ///
    /// The path is valid until `body` returns, and leads to a file that supports seeking. It leads to a copy in the
    /// helper's temporary folder, or is a symlink to a file that was handed for reading and that the sandbox can open.
    /// A pipe that was handed for reading is read to its end before `body` starts.
    ///
    /// If the file was handed for writing, Bulkhead writes whatever is at the path to the file once `body` has
    /// returned. If `body` throws, or the task has been cancelled, as by the call's timeout, the file stays as it was.
    /// A file that was handed only for writing has a copy that starts empty, and is written at its offset.
    ///
    /// If the task is cancelled, any copying stops and this method throws `CancellationError`. The exception is a write
    /// to a regular file that has begun, which finishes so that the file is not left half written.
    ///
    /// - Parameter name: The last component of the path, for code that looks at a file's extension. The name may be
    ///   untrusted text: anything but letters, digits, spaces and `.-_+` becomes `_`, and a long name loses its start.
    ///   A name that starts with `-` gets `_` before it, and one that is empty or all dots becomes `file`.
    /// - Throws: The error that `body` throws, or a ``BulkheadError``. Its code is `systemFailure` if the path or the
    ///   copy can't be made or written back, `permissionDenied` in a helper with `EnhancedSecurity()` that lacks the
    ///   permission `TemporaryFolder`, `programFailed` if `body` left an output untouched and made other files beside
    ///   it, or `misuse` if the file has been closed.
    public nonisolated(nonsending) func withPath<Result>(
        named name: String, _ body: nonisolated(nonsending) (String) async throws -> Result
    ) async throws -> Result {
        let file = try opened()
        let cancellation = StandIn.Cancellation()
        return try await withTaskCancellationHandler {
            let standIn = try await BlockingPool.perform(.files) {
                try StandIn(for: file, named: name, cancellation: cancellation)
            }
            let result: Result
            do { result = try await body(standIn.path) } catch {
                try? await BlockingPool.perform(.files, standIn.remove)
                throw error
            }
            try await BlockingPool.perform(.files, standIn.finish)
            return result
        } onCancel: {
            cancellation.isSet.store(true, ordering: .relaxed)
        }
    }

    /// Calls `body` with a path to this file, from code that isn't async.
    ///
    /// This method has the same rules and errors as the async `withPath(named:_:)`, except that the calling thread does
    /// any copying, which can't be interrupted.
    public func withPath<Result>(named name: String, _ body: (String) throws -> Result) throws -> Result {
        let cancellation = StandIn.Cancellation()
        let standIn = try StandIn(for: opened(), named: name, cancellation: cancellation)
        let result: Result
        do { result = try body(standIn.path) } catch {
            standIn.remove()
            throw error
        }
        cancellation.isSet.store(Task.isCancelled, ordering: .relaxed)
        try standIn.finish()
        return result
    }
}
