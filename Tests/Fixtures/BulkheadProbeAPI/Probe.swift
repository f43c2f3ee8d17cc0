import Bulkhead
import Foundation

/// What the tests ask of a real helper.
public protocol Probe: Sendable {
    func processID() async throws -> Int32
    func echo(_ data: Data) async throws -> Data
    func bytes(count: Int) async throws -> Data
    func echo(tree: Tree) async throws -> Tree
    func fail(_ kind: FailureKind) async throws
    /// Returns 0 if the attempt succeeded, and otherwise its `errno`.
    func attempt(_ attempt: Attempt) async throws -> Int32
    func openDescriptors() async throws -> [Int32]
    func resource() async throws -> String?
    func say(_ text: String, onStandardError: Bool) async throws
    func end(_ ending: Ending) async throws
    func allocate(mebibytes: Int) async throws -> Int
    /// Starts a program that never ends, and returns its process ID.
    func startProgram() async throws -> Int32

    /// Each of these counts itself in `count(of: name)` when it starts, and then waits in its own way.
    func wait(_ style: WaitStyle, as name: String, until goal: Goal) async throws
    /// Waits in this many child tasks, none of which suspends, until all have started.
    func meetInChildTasks(count: Int) async throws
    func count(of name: String) async throws -> Int
    func increment(_ name: String) async throws
}

public protocol StandardProbe: Probe {}
public protocol UnconfinedProbe: Probe {}
public protocol TightProbe: Probe {}
public protocol SleepyProbe: Probe {}
public protocol SharedProbe: Probe {}
public protocol AbsentProbe: Probe {}

public enum WaitStyle: Codable, Sendable, CaseIterable {
    case suspending
    case computing
    case computingAfterSuspending
}

public enum Goal: Codable, Sendable {
    case never
    /// Then it counts itself in "cancelled".
    case cancelled
    case count(of: String, reaches: Int)
}

public enum Ending: Codable, Sendable {
    case fatalError(String)
    case exit(Int32)
    case signal(Int32)
    /// Writes these bytes to its socket, and carries on.
    case garbage(Data)
    /// Closes its side of the socket, and carries on.
    case hangUp
}

public enum FailureKind: Codable, Sendable {
    case declared
    case nested
    case undeclared(String)
    case localized
    case reading(String)
}

public enum ProbeError: Error, Codable, Equatable {
    public struct Detail: Error, Codable, Equatable {
        public var number = 7

        public init() {}
    }

    case refused(reason: String)
}

public struct Tree: Codable, Sendable, Equatable {
    public var children: [Tree] = []

    /// Each tree is two levels: its record and its list.
    public init(height: Int) { if height > 1 { children = [Tree(height: height - 1)] } }
}

public enum Attempt: Codable, Sendable, Hashable {
    case read(String)
    case list(String)
    case openSocket(family: Int32)
    case runProgram
    case executeItself
    case mapWritableCode
    case startThread
    case useTemporaryFolder
    case readEnvironment(String)
}

/// A message for the helper that uses Apple's API.
public enum Order: Codable, Sendable {
    case shout(String)
    case note(Int)
    case notes
    case replyLater(String)
    case replyTwice
    case ignore
    case hold
    case askBack(String)
    case describe
    case rejectNextSession
    case serveProbeNext
    case endedSessions
    case processID
    case quit
}

// On a busy machine a test can wait long for its turn, and its helper must not stop meanwhile. Hence the idle timeouts.
extension AppExtensionPoint {
    @Definition public static var enhanced: AppExtensionPoint {
        Name("enhanced")
        Interface(Probe.self)
        EnhancedSecurity()
        ReadPath("/etc/passwd", reason: "to test a permission on a file")
        ReadPath("~/granted", reason: "to test a permission on a folder")
        ReadPath("/no/such/folder", reason: "to test that it is skipped")
        IdleTimeout(.seconds(600))
    }

    @Definition public static var standard: AppExtensionPoint {
        Name("standard")
        Interface(StandardProbe.self)
        ReadPath("~/granted", reason: "to test a permission on a folder")
        IdleTimeout(.seconds(600))
    }

    @Definition public static var unconfined: AppExtensionPoint {
        Name("unconfined")
        Interface(UnconfinedProbe.self)
        Unconfined(reason: "the control for the sandbox's refusals")
        IdleTimeout(.seconds(600))
    }

    @Definition public static var tight: AppExtensionPoint {
        Name("tight")
        Interface(TightProbe.self)
        EnhancedSecurity()
        MemoryLimit(mebibytes: 128)
        MessageLimit(mebibytes: 1)
        NestingLimit(levels: 10)
        CallWindow(calls: 40, mebibytes: 2)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var sleepy: AppExtensionPoint {
        Name("sleepy")
        Interface(SleepyProbe.self)
        EnhancedSecurity()
        IdleTimeout(.milliseconds(20))
    }

    @Definition public static var shared: AppExtensionPoint {
        Name("shared")
        Interface(SharedProbe.self)
        EnhancedSecurity()
        Lifecycle(.shared)
        IdleTimeout(.seconds(10))
        MemoryLimit(mebibytes: 128)
        ReadPath("/srv/a b: 50% of $HOME; %h", reason: "to test that it stays text")
    }

    @Definition public static var absent: AppExtensionPoint {
        Name("absent")
        Interface(AbsentProbe.self)
        IdleTimeout(.seconds(600))
    }

    @Definition public static var listener: AppExtensionPoint {
        Name("listener")
        EnhancedSecurity()
        IdleTimeout(.seconds(600))
    }

    @Definition public static var xpc: AppExtensionPoint {
        Name("xpc")
        EnhancedSecurity()
        IdleTimeout(.seconds(600))
    }
}
