import Bulkhead
import BulkheadProbeAPI
import Foundation
import Synchronization

/// What a helper's `prepareProcess()` does depends on the name of its executable.
public enum SetUp {
    fileprivate static let token = Mutex<UInt64>(0)
    fileprivate nonisolated(unsafe) static var file: Int32 = -1
    fileprivate nonisolated(unsafe) static var memory: UnsafeMutablePointer<Int>?

    public static func perform() throws {
        token.withLock { $0 = .random(in: 1...UInt64.max) }
        switch CommandLine.arguments[0].split(separator: "/").last {
        case "starts-thread": Thread.detachNewThread { sleep(600) }
        case "pauses": raise(SIGSTOP)
        // A thread of Dispatch's that has no work ends after some seconds.
        case "starts-task": Task { _ = usleep(600_000_000) }
        case "throws": throw ProbeError.refused(reason: "no model")
        case "crashes": fatalError("a torn model")
        case "opens-file":
            file = open(CommandLine.arguments[0], O_RDONLY)
            lseek(file, 1, SEEK_SET)
        case "opens-status": file = open("/proc/self/status", O_RDONLY)
        case "forks-thread":
            pthread_atfork(nil, nil) {
                var thread = pthread_t()
                pthread_create(&thread, nil, { _ in while true { pause() } }, nil)
            }
        case "opens-pipe":
            var ends: [Int32] = [0, 0]
            pipe(&ends)
        case "shares-memory":
            memory = mmap(nil, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)
                .assumingMemoryBound(to: Int.self)
        default:
            if let folder = getenv("TMPDIR") { close(creat(String(cString: folder) + "/prepared", 0o600)) }
        }
    }
}

extension WorkImplementation {
    public func setUpToken() -> UInt64 { SetUp.token.withLock { $0 } }

    public func useLeftover() -> Int {
        guard let memory = SetUp.memory else {
            var byte: UInt8 = 0
            return read(SetUp.file, &byte, 1) == 1 ? Int(byte) : -1
        }
        memory.pointee += 1
        return memory.pointee
    }

    public func useThreads() async throws -> Int {
        try await Task.sleep(for: .milliseconds(1))
        let queued = await withCheckedContinuation { done in DispatchQueue.global().async { done.resume(returning: 1) }
        }
        DispatchQueue.concurrentPerform(iterations: 8) { _ in SetUp.token.withLock { _ in _ = usleep(1000) } }
        return await 2 + queued + MainActor.run { 1 }
    }

    public func shell(_ script: String) async throws -> String {
        guard script != "relay" else { return "\(try await WorkClient().successor(of: 1, afterMilliseconds: 0))" }
        let output = try await HelperProgram("sh", arguments: ["-c", script]).run().standardOutput
        return String(decoding: output, as: UTF8.self).trimmingCharacters(in: .newlines)
    }
}
