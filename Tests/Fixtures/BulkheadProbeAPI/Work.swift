import Bulkhead
import Foundation

public typealias Flow<Element> = AsyncThrowingStream<Element, any Error>

/// What the tests of streams, files, callbacks and lifecycles ask of a helper.
public protocol Work: ObjectWork, ForkWork {
    func processID() async throws -> Int32
    func count(of name: String) async throws -> Int
    func increment(_ name: String) async throws
    /// Counts itself in "held", and waits until "go" has been counted or, if it heeds that, it is cancelled.
    func hold(heedingCancellation: Bool) async throws
    /// Returns its process ID and the most calls of this kind that have been in it at once.
    func occupy(milliseconds: Int) async throws -> (process: Int32, most: Int)
    /// Keeps its thread. Returns how many calls of this kind were in the helper when it began, itself included.
    func block(milliseconds: Int) async throws -> Int
    /// Counts itself in "held". Its cancellation handler counts itself in "cancelled", and blocks until "go" is counted.
    func blockInCancellationHandler() async throws
    /// Begins an activity in place of the last or, with nil, ends that.
    func stay(for reason: String?) async throws
    func crash() async throws
    func log(_ text: String) async throws
    func metadata() async throws -> [String: String]
    func peakKibibytes() async throws -> Int
    func zeros(count: Int) async throws -> Data
    func count(_ rows: [Sparse], holding: Bool?) async throws -> Int
    func count(leniently rows: LenientRows) async throws -> Int
    /// Returns the token plus one.
    func successor(of token: Int, afterMilliseconds delay: Int) async throws -> Int

    /// Counts each number in "produced", and its own cancellation in "stopped".
    func numbers(upTo last: Int, thenThrow failure: FailureKind?) async throws -> AsyncThrowingStream<Int, any Error>
    /// Never yields, and counts its termination in "stopped".
    func silence() async throws -> AsyncThrowingStream<Int, any Error>
    /// Yields once, counts itself in "held", and then keeps its thread until "go" has been counted.
    func blockingProducer() async throws -> AsyncThrowingStream<Int, any Error>
    /// Holds before it reads.
    func sumLater(_ numbers: AsyncThrowingStream<Int, any Error>) async throws -> Int
    func chunks(count: Int, bytes: Int) async throws -> AsyncThrowingStream<Data, any Error>
    func sum(_ numbers: AsyncThrowingStream<Int, any Error>, atMost count: Int) async throws -> Int
    /// Reads one chunk, and then holds.
    func stall(on chunks: AsyncThrowingStream<Data, any Error>) async throws
    /// Holds after each number. It counts itself in "committed" if its loop ends normally, and otherwise in "cut".
    func commit(_ numbers: AsyncThrowingStream<Int, any Error>) async throws
    func zipped(_ left: AsyncThrowingStream<Int, any Error>, _ right: AsyncThrowingStream<String, any Error>?)
        async throws -> (title: String, pairs: AsyncThrowingStream<(Int, String?), any Error>)
    func buffers(count: Int) async throws -> AsyncThrowingStream<SharedBuffer, any Error>

    func echo(_ parcel: Parcel) async throws -> Parcel
    /// Returns 0 or an `errno`.
    func use(_ file: SharedFile, by use: FileUse) async throws -> Int32
    func inverted(_ buffer: SharedBuffer) async throws -> SharedBuffer
    /// Returns a closure that fills the buffer with one byte. The helper has tried to empty the buffer's file.
    func filler(of buffer: ReusableBuffer) async throws -> @Sendable (UInt8) async throws -> Void
    func untouchedBuffers(count: Int, mebibytes: Int) async throws -> [SharedBuffer]
    /// Has `helperWillStop()` write a line to the file and then, if it is to hang, never return.
    func signOff(in file: SharedFile, thenHang: Bool) async throws
    func throwFile(_ file: SharedFile) async throws
    func openDescriptorCount() async throws -> Int
    /// Opens them after the delay.
    func files(count: Int, afterMilliseconds delay: Int) async throws -> [SharedFile]

    func keepClient() async throws
    func askName(from place: Place) async throws -> String
    /// Calls `Office.descend` with one less, unless it is 0.
    func descend(_ depth: Int) async throws -> Int
    /// The same, through `blocking`.
    func descendBlocking(_ depth: Int) async throws -> Int
    /// First calls `Office.descend` with -1, for the host to hold it up.
    func descendLater(_ depth: Int) async throws -> Int
    func sumOfHostsNumbers() async throws -> Int
    /// Asks for the name before each element.
    func names(count: Int) async throws -> AsyncThrowingStream<String, any Error>

    /// Uses up a resource, and returns how much it got.
    func exhaust(_ resource: Resource) async throws -> Int
}

public protocol Office: Sendable {
    func name() async throws -> String
    func descend(_ depth: Int) async throws -> Int
    func numbers() async throws -> AsyncThrowingStream<Int, any Error>
}

public struct Parcel: Codable, Sendable {
    public var files: [String: [SharedFile?]] = [:]
    public var buffers: [SharedBuffer] = []
    public var padding = Data()

    public init() {}
}

public struct FileError: Error, Codable {
    public let file: SharedFile

    public init(file: SharedFile) { self.file = file }
}

public enum FileUse: Codable, Sendable {
    case read
    case write
    case reopenForReading
    case reopenForWriting
    case changeMode
    case truncate
    case mapAsCode
}

public enum Place: Codable, Sendable {
    case handler
    case detachedTask
    case detachedTaskWithClient
    /// Through the client of the first call that asked so.
    case keptClient
}

public enum Resource: String, Codable, Sendable {
    case memory
    case processor
    case descriptors
    case fileSize
    case threads
}

// One helper serves all of these points with `Work`, so that its stubs are compiled once. A pool must have an
// interface, which is all that these are for.
public protocol EachCall: Sendable {}
public protocol Pooled: Sendable {}
public protocol Solo: Sendable {}
public protocol Lone: Sendable {}
public protocol Resized: Sendable {}
public protocol LoosePool: Sendable {}

// On a busy machine a test can wait long for its turn, and its helper must not stop meanwhile. Hence the idle timeouts.
extension AppExtensionPoint {
    @Definition public static var work: AppExtensionPoint {
        Name("work")
        Interface(Work.self)
        HostInterface(Office.self)
        EnhancedSecurity()
        IdleTimeout(.seconds(600))
    }

    @Definition public static var timed: AppExtensionPoint {
        Name("timed")
        EnhancedSecurity()
        IdleTimeout(.seconds(600))
    }

    @Definition public static var narrow: AppExtensionPoint {
        Name("narrow")
        EnhancedSecurity()
        CallWindow(calls: 2, descriptors: 4)
        StreamWindow(items: 8, mebibytes: 1)
        DescriptorLimit(count: 4)
        BufferLimit(mebibytes: 1)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var single: AppExtensionPoint {
        Name("single")
        EnhancedSecurity()
        CallWindow(calls: 1)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var fewProcesses: AppExtensionPoint {
        Name("few-processes")
        ProcessLimit(count: 32)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var roomy: AppExtensionPoint {
        Name("roomy")
        EnhancedSecurity()
        TemporaryFolder(reason: "to test that it lasts as long as the helper")
    }

    @Definition public static var hasty: AppExtensionPoint {
        Name("hasty")
        EnhancedSecurity()
        CallTimeout(.seconds(2))
        IdleTimeout(.seconds(600))
    }

    @Definition public static var eachClient: AppExtensionPoint {
        Name("each-client")
        EnhancedSecurity()
        Lifecycle(.perClient)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var fewClients: AppExtensionPoint {
        Name("few-clients")
        EnhancedSecurity()
        Lifecycle(.perClient(processes: 2, queue: 2))
    }

    @Definition public static var briefClient: AppExtensionPoint {
        Name("brief-client")
        EnhancedSecurity()
        Lifecycle(.perClient)
        IdleTimeout(.milliseconds(20))
    }

    @Definition public static var grantedClient: AppExtensionPoint {
        Name("granted-client")
        EnhancedSecurity()
        Lifecycle(.perClient)
        ReadPath("~/granted", reason: "to test that its replacement is reported")
    }

    @Definition public static var eachCall: AppExtensionPoint {
        Name("each-call")
        Interface(EachCall.self)
        EnhancedSecurity()
        Lifecycle(.perCall(processes: 3, queue: 20))
        IdleTimeout(.seconds(600))
    }

    @Definition public static var pooled: AppExtensionPoint {
        Name("pooled")
        Interface(Pooled.self)
        EnhancedSecurity()
        Lifecycle(.pool(size: 2, callsPerHelper: 10))
        IdleTimeout(.seconds(600))
    }

    @Definition public static var solo: AppExtensionPoint {
        Name("solo")
        Interface(Solo.self)
        EnhancedSecurity()
        Lifecycle(.pool(size: 1, queue: 2))
        IdleTimeout(.seconds(600))
    }

    @Definition public static var lone: AppExtensionPoint {
        Name("lone")
        Interface(Lone.self)
        EnhancedSecurity()
        Lifecycle(.pool(size: 1))
        CallTimeout(.milliseconds(200))
        IdleTimeout(.seconds(600))
    }

    @Definition public static var resized: AppExtensionPoint {
        Name("resized")
        Interface(Resized.self)
        EnhancedSecurity()
        Lifecycle(.pool(size: 1))
        IdleTimeout(.seconds(600))
    }

    @Definition public static var loosePool: AppExtensionPoint {
        Name("loose-pool")
        Interface(LoosePool.self)
        Unconfined(reason: "so that nothing opens its executable before the kernel does")
        Lifecycle(.pool(size: 2))
        IdleTimeout(.seconds(600))
    }

    @Definition public static var common: AppExtensionPoint {
        Name("common")
        EnhancedSecurity()
        Lifecycle(.shared)
        IdleTimeout(.seconds(10))
    }

    @Definition public static var limited: AppExtensionPoint {
        Name("limited")
        EnhancedSecurity()
        CPULimit(seconds: 1)
        OpenFileLimit(count: 64)
        FileSizeLimit(mebibytes: 2)
        ThreadLimit(count: 24)
        IdleTimeout(.seconds(600))
    }
}

extension WorkClient {
    public init(at point: AppExtensionPoint, _ identity: AppExtensionIdentity? = nil, host: (any Office)? = nil) {
        let caller = BulkheadStub.Caller(point: point.id, identity: identity, errorTypes: WorkPeerHandler.errorTypes)
        self.init(_caller: host.map { caller.serving(OfficePeerHandler($0)) } ?? caller)
    }
}

public struct Desk: Office {
    let title: String
    let onDescend: @Sendable (Int) async throws -> Int

    public init(_ title: String = "Ada", onDescend: @escaping @Sendable (Int) async throws -> Int = { $0 }) {
        (self.title, self.onDescend) = (title, onDescend)
    }

    public func name() throws -> String {
        if title.isEmpty { throw ProbeError.refused(reason: "no name") }
        return title
    }

    public func descend(_ depth: Int) async throws -> Int { try await onDescend(depth) }
    public func numbers() -> Flow<Int> { stream(of: 1...100) }
}

public func stream<Element: Sendable>(of elements: some Sequence<Element> & Sendable) -> Flow<Element> {
    Flow(sending: { send in for element in elements { try await send(element) } })
}

public func ownPeakKibibytes() -> Int { ownStatus("VmHWM") }

/// A number from /proc/PID/status.
public func ownStatus(_ name: String, of process: String = "self") -> Int {
    let status = (try? FileHandle(forReadingAtPath: "/proc/\(process)/status")?.readToEnd()) ?? Data()
    let line = String(decoding: status, as: UTF8.self).split(separator: "\n").first { $0.hasPrefix(name + ":") }
    return Int(line!.filter(\.isNumber))!
}
