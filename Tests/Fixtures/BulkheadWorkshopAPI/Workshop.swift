import Bulkhead
@_exported import BulkheadFetch
import Foundation

/// What the tests of ordinary programs, libraries and crashes ask of a helper.
public protocol Workshop: Sendable {
    func processID() async throws -> Int32
    func run(_ job: Job) async throws -> Outcome
    /// Runs a script whose arguments are paths to the files, each with this name.
    func shell(_ script: String, files: [SharedFile], name: String) async throws -> Outcome
    func lines(of script: String) async throws -> AsyncThrowingStream<String, any Error>
    /// With no program: copies what is at one file's path to the other's.
    func copy(_ input: SharedFile, to output: SharedFile) async throws
    func perform(_ chore: Chore, with text: String) async throws -> String
    /// Reads the whole buffer, and holds it for a while.
    func sum(of buffer: SharedBuffer) async throws -> Int
    /// Its stream has no item, and ends once it has written that many bytes to the file.
    func spill(_ count: Int, into file: SharedFile) async throws -> AsyncThrowingStream<Int, any Error>
    /// Keeps the file open for a while.
    func hold(_ file: SharedFile) async throws
    func crash(_ how: Crash) async throws
}

public struct Job: Codable, Sendable {
    public var words: [String]
    public var environment: [String: String] = [:]
    public var folder: String?
    public var data: Data?
    public var file: SharedFile?
    public var combinesOutput = false
    public var outputLimitBytes = 16 << 20
    public var isChecked = false

    public init(_ words: String..., adjust: (inout Job) -> Void = { _ in }) {
        self.words = words
        adjust(&self)
    }
}

public struct Outcome: Codable, Sendable, Equatable {
    public var output: String
    public var errors: String
    public var status: Int32?
    public var signal: Int32?

    public init(_ output: String, errors: String = "", status: Int32? = 0, signal: Int32? = nil) {
        (self.output, self.errors, self.status, self.signal) = (output, errors, status, signal)
    }
}

public enum Chore: String, Codable, Sendable {
    /// The time at the epoch in that zone or, for no text, in the machine's.
    case time
    case number
    case locale
    /// An "é" in that character set.
    case encode
    /// Makes a file with the mode 0600 in that folder or its temporary one, copies it, and gives both modes.
    case modes
    /// Makes a file with glibc's `tmpfile`, which ignores TMPDIR.
    case tmpfile
    case process
    case load
    case list
    case variable
    /// Begins an activity with that reason or, for no text, releases it.
    case stay
    /// Asks the point of that name for the time in Tokyo.
    case relay
    case fetch
    /// Checks a requirement that any known user meets.
    case require
    /// What the server at that socket says.
    case listen
    /// Takes that many milliseconds, and has a program list its chosen folder and set a mode there.
    case occupy
    /// Takes a kind of memory and a number of mebibytes, as in "shared 16", and holds that much for a while.
    case hoard
    /// Writes to a pipe that has no reader, and gives the error.
    case brokenPipe
    /// Gives Dispatch more work than it has threads, so that it looks at them in /proc.
    case dispatch
    /// The path that has been granted under that name.
    case chosen
    /// Logs the text.
    case log
    /// Tries to tighten the limits of another point.
    case tighten
}

public enum Crash: String, Codable, Sendable, CaseIterable {
    case badPointer
    case badCall
    case overflow
    case fatalError
    case abort
    case inCallback
    case onThread
    case recursion
    /// With its standard error redirected, and no descriptor left.
    case silenced
    /// Holds a lock that the report needs.
    case whileLoading
    /// Stops itself in the middle of the report.
    case withPause
    /// Writes a report of its own, which is long and has control characters.
    case forged
    case allocation
    case kill
}

public protocol Uploads: Sendable {}
public protocol Tenants: Sendable {}

// On a busy machine a test can wait long for its turn, and its helper must not stop meanwhile. Hence the idle timeouts.
extension AppExtensionPoint {
    @Definition public static var workshop: AppExtensionPoint {
        Name("workshop")
        Interface(Workshop.self)
        Lifecycle(.perClient)
        MemoryLimit(mebibytes: 256)
        ReadPath("/tmp/bulkhead-workshop/readable", reason: "to test a grant beneath its own /tmp")
        WritePath("/tmp/bulkhead-workshop/writable", reason: "to test modes and times")
        IdleTimeout(.seconds(600))
    }

    @Definition public static var bare: AppExtensionPoint {
        Name("bare")
        EnhancedSecurity()
        Lifecycle(.perClient)
        MemoryLimit(mebibytes: 256)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var equipped: AppExtensionPoint {
        Name("equipped")
        EnhancedSecurity()
        Lifecycle(.perClient)
        TemporaryFolder(reason: "to give files paths")
        WritePath("/tmp/bulkhead-workshop/writable", reason: "to test modes and times")
        LoadableModules("/tmp/bulkhead-workshop/modules-*", reason: "to test dlopen")
        Fonts(reason: "to test that they can be listed")
        UnixSocket("/tmp/bulkhead-workshop/granted.socket", reason: "to test a connection")
        EnvironmentVariable("WORKSHOP", value: "50% of \"$HOME\";\n%h", reason: "to test that it stays text")
        IdleTimeout(.seconds(600))
    }

    @Definition public static var rationed: AppExtensionPoint {
        Name("rationed")
        FileSizeLimit(mebibytes: 16)
        WritePath("/opt/bulkhead-workshop", reason: "to test a folder whose files can be run")
        ProgramFolder("/opt/bulkhead-workshop", reason: "likewise")
        Lifecycle(.perClient)
        ProcessLimit(count: 32)
        TemporaryDiskLimit(mebibytes: 8)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var plain: AppExtensionPoint {
        Name("plain")
        Lifecycle(.perClient)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var communal: AppExtensionPoint {
        Name("communal")
        Lifecycle(.shared)
        FetchHost("127.0.0.1", allowsPlainHTTP: true, reason: "to test fetching from a service")
        UsePoint("bulkhead.bare", reason: "to test a service's broker")
        Network(reason: "to test programs together with it")
        IdleTimeout(.seconds(10))
    }

    @Definition public static var drowsy: AppExtensionPoint {
        Name("drowsy")
        EnhancedSecurity()
        IdleTimeout(.milliseconds(100))
    }

    @Definition public static var free: AppExtensionPoint {
        Name("free")
        Unconfined(reason: "the control for the sandbox's refusals")
        Lifecycle(.perClient)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var uploads: AppExtensionPoint {
        Name("uploads")
        Interface(Uploads.self)
        Lifecycle(.perCall(processes: 2, queue: 20))
        ChosenFolder(writable: true, reason: "to test the cap on processes")
        IdleTimeout(.seconds(600))
    }

    @Definition public static var tenants: AppExtensionPoint {
        Name("tenants")
        Interface(Tenants.self)
        Lifecycle(.perCall(processes: 16, spares: 2))
        ForkFromTemplate()
        ChosenFile("words", reason: "to test a file")
        ChosenFile("journal", writable: true, reason: "to test one that may be written")
        ChosenFolder("models", reason: "to test a folder")
        ChosenFolder(writable: true, reason: "to test one with no name beside them")
        OpenFileLimit(count: 512)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var configured: AppExtensionPoint {
        Name("configured")
        ChosenFile("words", reason: "to test that its replacement is noticed")
        ChosenFolder("models", reason: "to test a folder")
        MemoryLimit(mebibytes: 512)
        IdleTimeout(.seconds(600))
    }
}

extension WorkshopClient {
    public init(at point: AppExtensionPoint, _ identity: AppExtensionIdentity? = nil) {
        self.init(_caller: .init(point: point.id, identity: identity, errorTypes: WorkshopPeerHandler.errorTypes))
    }

    public func shell(_ script: String, _ files: SharedFile...) async throws -> Outcome {
        try await shell(script, files: files, name: "file")
    }
}
