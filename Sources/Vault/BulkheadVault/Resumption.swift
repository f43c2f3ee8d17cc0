import Bulkhead

/// The vault's helper keeps everything in files, so a call that finds its process gone goes on to the next process.
/// A protected file that was open there says so itself when it is read.
struct Resumption: CallInterceptor {
    static let losses: Set<BulkheadError.Code> = [
        .helperExited, .helperStopped, .helperRetired, .sessionClosed,
    ]

    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult {
        do { return try await next(call) } catch let error as BulkheadError
            where !error.mayHaveRun && Self.losses.contains(error.code)
        {
            return try await next(call)
        }
    }
}
