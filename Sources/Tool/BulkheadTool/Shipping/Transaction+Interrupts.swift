internal import BulkheadSystem
internal import Glibc

/// Has an interrupt wait until the end, so that a change is never left half made.
func withoutInterrupts<Value>(_ body: () throws -> Value) rethrows -> Value {
    let interrupts = [SIGINT, SIGTERM, SIGHUP].map { ($0, signal($0, SIG_IGN)) }
    defer { for (number, handler) in interrupts { signal(number, handler) } }
    return try body()
}

extension Transaction {
    static func runWhole(_ body: (Transaction) throws -> Void, afterUndoing: () -> Void = {}) throws {
        try withoutInterrupts { try run(body, afterUndoing: afterUndoing) }
    }
}
