import Bulkhead
import BulkheadProbeAPI
import Foundation
import Synchronization

public final class Counts: Sendable {
    private let counts = Mutex<[String: Int]>([:])

    public init() {}

    public subscript(name: String) -> Int { counts.withLock { $0[name] ?? 0 } }

    @discardableResult
    public func add(_ name: String, _ amount: Int = 1) -> Int {
        counts.withLock {
            $0[name, default: 0] += amount
            return $0[name]!
        }
    }
}

public protocol WorkImplementation: Work {
    var counts: Counts { get }
}

public struct Worker: WorkImplementation {
    public let counts = Counts()

    public init() {}
}

/// Handlers that return all at once would each have a result, which is their memory and not the connection's.
private let sharedZeros = Data(count: 1 << 20)
private let logbook = Mutex<(file: SharedFile, hangs: Bool)?>(nil)
private let activity = Mutex<HelperActivity?>(nil)
private let keptOffice = Mutex<OfficeClient?>(nil)

extension WorkImplementation {
    public func processID() -> Int32 { getpid() }
    public func count(of name: String) -> Int { counts[name] }
    public func increment(_ name: String) { counts.add(name) }
    public func crash() { abort() }
    public func log(_ text: String) { print(text) }
    public func metadata() -> [String: String] { CallContext.current?.metadata ?? [:] }
    public func peakKibibytes() -> Int { ownPeakKibibytes() }

    public func zeros(count: Int) async throws -> Data {
        defer { counts.add("returned") }
        guard CallContext.current?.metadata["hold"] != nil else { return Data(Array(repeating: 0, count: count)) }
        try await hold(heedingCancellation: true)
        return sharedZeros.prefix(count)
    }

    public func count(_ rows: [Sparse], holding: Bool?) async throws -> Int {
        if holding == true { try await hold(heedingCancellation: true) }
        return rows.count
    }

    public func count(leniently rows: LenientRows) -> Int { rows.rows.count }

    public func successor(of token: Int, afterMilliseconds delay: Int) async throws -> Int {
        if delay > 0 { try await Task.sleep(for: .milliseconds(delay)) }
        return token + 1
    }

    public func hold(heedingCancellation: Bool) async {
        counts.add("held")
        while counts["go"] == 0, !(heedingCancellation && Task.isCancelled) {
            await Task.detached { try? await Task.sleep(for: .milliseconds(2)) }.value
        }
        if Task.isCancelled { counts.add("cancelled") }
    }

    public func occupy(milliseconds: Int) async throws -> (process: Int32, most: Int) {
        let inside = counts.add("inside")
        try await Task.sleep(for: .milliseconds(milliseconds))
        return (getpid(), max(inside, counts.add("inside", -1) + 1))
    }

    public func block(milliseconds: Int) -> Int {
        let inside = counts.add("blocked")
        usleep(UInt32(milliseconds) * 1000)
        counts.add("blocked", -1)
        return inside
    }

    public func blockInCancellationHandler() async throws {
        try await withTaskCancellationHandler {
            counts.add("held")
            try await Task.sleep(for: .seconds(600))
        } onCancel: { [counts] in
            counts.add("cancelled")
            while counts["go"] == 0 { usleep(1000) }
        }
    }

    public func stay(for reason: String?) { activity.withLock { $0 = reason.map(HelperActivity.init) } }

    // MARK: Streams

    public func numbers(upTo last: Int, thenThrow failure: FailureKind?) -> Flow<Int> {
        Flow(sending: { send in
            do {
                for number in stride(from: 1, through: last, by: 1) {
                    counts.add("produced")
                    try await send(number)
                }
            } catch {
                counts.add("stopped")
            }
            if let failure { try Failing().fail(failure) }
        })
    }

    public func silence() -> Flow<Int> {
        Flow { continuation in continuation.onTermination = { [counts] _ in counts.add("stopped") } }
    }

    public func blockingProducer() -> Flow<Int> {
        Flow(sending: { send in
            try await send(1)
            counts.add("held")
            while counts["go"] == 0 { usleep(1000) }
        })
    }

    public func sumLater(_ numbers: Flow<Int>) async throws -> Int {
        try await hold(heedingCancellation: true)
        return try await numbers.reduce(0, +)
    }

    public func chunks(count: Int, bytes: Int) -> Flow<Data> {
        Flow { counts.add("produced") > count ? nil : Data(repeating: 1, count: bytes) }
    }

    public func sum(_ numbers: Flow<Int>, atMost count: Int) async throws -> Int {
        try await numbers.prefix(count).reduce(0, +)
    }

    public func stall(on chunks: Flow<Data>) async throws {
        var iterator = chunks.makeAsyncIterator()
        _ = try await iterator.next()
        try await hold(heedingCancellation: true)
        while try await iterator.next() != nil { counts.add("read") }
    }

    public func commit(_ numbers: Flow<Int>) async {
        do {
            for try await _ in numbers { try await hold(heedingCancellation: true) }
            counts.add("committed")
        } catch {
            counts.add("cut")
        }
    }

    public func zipped(_ left: Flow<Int>, _ right: Flow<String>?) -> (title: String, pairs: Flow<(Int, String?)>) {
        let pairs = Flow<(Int, String?)>(sending: { send in
            var names = right?.makeAsyncIterator()
            for try await number in left { try await send((number, try await names?.next())) }
        })
        return ("pairs", pairs)
    }

    public func buffers(count: Int) -> Flow<SharedBuffer> {
        Flow {
            let number = counts.add("produced")
            return number > count ? nil : try SharedBuffer(copying: [UInt8(truncatingIfNeeded: number)])
        }
    }

    // MARK: Files

    public func echo(_ parcel: Parcel) -> Parcel { parcel }
    public func throwFile(_ file: SharedFile) throws { throw FileError(file: file) }
    public func openDescriptorCount() -> Int { (0..<2048).count { fcntl($0, F_GETFD) >= 0 } }

    public func files(count: Int, afterMilliseconds delay: Int) async throws -> [SharedFile] {
        try await Task.sleep(for: .milliseconds(delay))
        return try (0..<count).map { _ in try SharedFile(reading: "/dev/zero") }
    }

    public func use(_ file: SharedFile, by use: FileUse) -> Int32 {
        file.withDescriptor { descriptor in
            var byte: UInt8 = 0x21
            let path = "/proc/self/fd/\(descriptor)"
            let result =
                switch use {
                case .read: read(descriptor, &byte, 1)
                case .write: write(descriptor, &byte, 1)
                case .reopenForReading: Int(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC))
                case .reopenForWriting: Int(open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC))
                case .changeMode: Int(fchmod(descriptor, 0o777))
                case .truncate: ftruncate(descriptor, 0) == 0 ? 0 : Int(Glibc.truncate(path, 0))
                case .mapAsCode: mmap(nil, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, descriptor, 0) == MAP_FAILED ? -1 : 0
                }
            return result < 0 ? errno : 0
        }
    }

    public func filler(of buffer: ReusableBuffer) -> @Sendable (UInt8) async throws -> Void {
        for file in 3..<64 as Range<Int32> {
            var status = stat()
            if fstat(file, &status) == 0, status.st_size == buffer.count, status.st_nlink == 0 { ftruncate(file, 0) }
        }
        return { byte in buffer.write { _ = $0.initializeMemory(as: UInt8.self, repeating: byte) } }
    }

    public func inverted(_ buffer: SharedBuffer) throws -> SharedBuffer {
        try SharedBuffer(count: buffer.count) { output in
            for index in stride(from: 0, to: buffer.count, by: 4096) { output[index] = ~buffer[index] }
        }
    }

    public func untouchedBuffers(count: Int, mebibytes: Int) throws -> [SharedBuffer] {
        try (0..<count).map { _ in try SharedBuffer(count: mebibytes << 20) { _ in } }
    }

    public func signOff(in file: SharedFile, thenHang: Bool) { logbook.withLock { $0 = (file, thenHang) } }

    /// It takes a moment, which a helper that is being killed doesn't have.
    public func signOffIfAsked() {
        guard let (file, hangs) = logbook.withLock({ $0 }) else { return }
        usleep(50_000)
        let hasFolder = getenv("TMPDIR").map { access($0, F_OK) == 0 } ?? true
        let line = hasFolder ? "signed off\n" : "lost its folder\n"
        _ = file.withDescriptor { write($0, line, line.utf8.count) }
        while hangs { sleep(1) }
    }

    // MARK: Callbacks

    public func keepClient() { keptOffice.withLock { $0 = OfficeClient.current } }

    public func askName(from place: Place) async throws -> String {
        let office = OfficeClient.current
        switch place {
        case .handler: return try await office.name()
        case .detachedTask: return try await Task.detached { try await OfficeClient.current.name() }.value
        case .detachedTaskWithClient: return try await Task.detached { try await office.name() }.value
        case .keptClient:
            return try await keptOffice.withLock { kept in
                kept = kept ?? office
                return kept!
            }.name()
        }
    }

    public func descend(_ depth: Int) async throws -> Int {
        depth == 0 ? 0 : try await 1 + OfficeClient.current.descend(depth - 1)
    }

    public func descendBlocking(_ depth: Int) throws -> Int {
        depth == 0 ? 0 : try 1 + OfficeClient.current.blocking { try await $0.descend(depth - 1) }
    }

    public func descendLater(_ depth: Int) async throws -> Int {
        _ = try await OfficeClient.current.descend(-1)
        return try await descend(depth)
    }

    public func sumOfHostsNumbers() async throws -> Int { try await OfficeClient.current.numbers().reduce(0, +) }

    public func names(count: Int) -> Flow<String> {
        Flow(sending: { send in for _ in 0..<count { try await send(OfficeClient.current.name()) } })
    }

    // MARK: Limits

    public func exhaust(_ resource: Resource) throws -> Int {
        switch resource {
        case .memory:
            return Failing().allocate(mebibytes: 200)
        case .processor:
            while clock() < 2_500_000 {}
            return 2
        case .descriptors:
            let opened = (0..<200).map { _ in dup(0) }.filter { $0 >= 0 }
            for descriptor in opened { close(descriptor) }
            return opened.count
        case .fileSize:
            return try SharedBuffer(count: 3 << 20) { _ in }.count
        case .threads:
            return (0..<40).count { _ in
                var thread = pthread_t()
                return pthread_create(&thread, nil, sleepForEver, nil) == 0
            }
        }
    }
}

private struct Failing: ProbeImplementation {}

private func sleepForEver(_: UnsafeMutableRawPointer?) -> UnsafeMutableRawPointer? { while true { pause() } }
