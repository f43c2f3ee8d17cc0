import BulkheadProbeAPI
import Foundation
import Synchronization

/// The behaviour that the tests' helpers share.
public protocol ProbeImplementation: Probe {}

private let counts = Mutex<[String: Int]>([:])

private struct Undeclared: Error, CustomStringConvertible {
    let description: String
}

private struct Locked: LocalizedError {
    var errorDescription: String? { "It is locked." }
    var failureReason: String? { "It has a password." }
    var recoverySuggestion: String? { "Ask its owner." }
}

extension ProbeImplementation {
    public func processID() -> Int32 { getpid() }
    public func echo(_ data: Data) -> Data { data }
    public func bytes(count: Int) -> Data { Data(count: count) }
    public func echo(tree: Tree) -> Tree { tree }
    public func attempt(_ attempt: Attempt) -> Int32 { attempt.perform() }
    public func openDescriptors() -> [Int32] { (0..<2048).filter { fcntl($0, F_GETFD) == 0 } }
    public func resource() throws -> String? { nil }
    public func count(of name: String) -> Int { counts.withLock { $0[name] ?? 0 } }
    public func increment(_ name: String) { counts.withLock { $0[name, default: 0] += 1 } }

    public func fail(_ kind: FailureKind) throws {
        switch kind {
        case .declared: throw ProbeError.refused(reason: "asked to")
        case .nested: throw ProbeError.Detail()
        case .undeclared(let text): throw Undeclared(description: text)
        case .localized: throw Locked()
        case .reading(let path): _ = try Data(contentsOf: URL(filePath: path))
        }
    }

    public func say(_ text: String, onStandardError: Bool) {
        if onStandardError { FileHandle.standardError.write(Data((text + "\n").utf8)) } else { print(text) }
    }

    public func end(_ ending: Ending) {
        switch ending {
        case .fatalError(let message): fatalError(message)
        case .exit(let status): exit(status)
        case .signal(let signal): kill(getpid(), signal)
        case .garbage(let bytes): _ = bytes.withUnsafeBytes { write(3, $0.baseAddress, $0.count) }
        case .hangUp: shutdown(3, Int32(SHUT_WR))
        }
        while true { sleep(1) }
    }

    public func allocate(mebibytes: Int) -> Int {
        (0..<mebibytes).map { _ in [UInt8](repeating: 1, count: 1 << 20) }.reduce(0) { $0 + Int($1.randomElement()!) }
    }

    public func startProgram() -> Int32 { spawn("/bin/sleep", "600").process }

    public func wait(_ style: WaitStyle, as name: String, until goal: Goal) async {
        if style == .computingAfterSuspending { try? await Task.sleep(for: .milliseconds(1)) }
        counts.withLock { $0[name, default: 0] += 1 }
        while !goal.isReached {
            if style == .suspending { await Task.detached { try? await Task.sleep(for: .milliseconds(5)) }.value }
            // It keeps its thread, as a computation would, without starving the tests beside it.
            if style != .suspending { usleep(1000) }
        }
        if case .cancelled = goal { counts.withLock { $0["cancelled", default: 0] += 1 } }
    }

    public func meetInChildTasks(count: Int) async throws {
        try await withThrowingDiscardingTaskGroup { group in
            for _ in 0..<count {
                group.addTask { try await wait(.computing, as: "child", until: .count(of: "child", reaches: count)) }
            }
        }
    }
}

extension Goal {
    fileprivate var isReached: Bool {
        switch self {
        case .never: false
        case .cancelled: Task.isCancelled
        case .count(let name, let goal): counts.withLock { $0[name] ?? 0 } >= goal
        }
    }
}
