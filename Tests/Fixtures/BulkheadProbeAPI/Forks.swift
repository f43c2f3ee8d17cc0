import Bulkhead

/// The methods of `Work` that the tests of forks need.
public protocol ForkWork: Sendable {
    /// A random number that `prepareProcess()` has drawn.
    func setUpToken() async throws -> UInt64
    /// Reads on in the file that `prepareProcess()` has left open, or counts in the memory that it has left shared.
    func useLeftover() async throws -> Int
    /// Returns 4 if a timer, Dispatch, the main actor and a contended lock all work.
    func useThreads() async throws -> Int
    func shell(_ script: String) async throws -> String
}

public protocol ForkedCall: Sendable {}
public protocol ForkedPool: Sendable {}
public protocol ForkedBurst: Sendable {}

extension AppExtensionPoint {
    @Definition public static var forkedCall: AppExtensionPoint {
        Name("forked-call")
        Interface(ForkedCall.self)
        EnhancedSecurity()
        Lifecycle(.perCall(processes: 4))
        ForkFromTemplate()
        IdleTimeout(.seconds(600))
    }

    @Definition public static var forkedPool: AppExtensionPoint {
        Name("forked-pool")
        Interface(ForkedPool.self)
        EnhancedSecurity()
        Lifecycle(.pool(size: 3, callsPerHelper: 10, spares: 2))
        ForkFromTemplate()
        IdleTimeout(.seconds(600))
    }

    @Definition public static var forkedBurst: AppExtensionPoint {
        Name("forked-burst")
        Interface(ForkedBurst.self)
        EnhancedSecurity()
        Lifecycle(.perCall(processes: 8, spares: 5))
        ForkFromTemplate()
        IdleTimeout(.seconds(600))
    }

    @Definition public static var forkedClient: AppExtensionPoint {
        Name("forked-client")
        Lifecycle(.perClient)
        ForkFromTemplate()
        MemoryLimit(mebibytes: 256)
        TemporaryDiskLimit(mebibytes: 8)
        UsePoint("bulkhead.work", reason: "to test a fork's broker")
        ReadPath("~/granted", reason: "to test that its replacement brings a new template")
    }

    @Definition public static var forkedLimited: AppExtensionPoint {
        Name("forked-limited")
        EnhancedSecurity()
        Lifecycle(.perClient)
        ForkFromTemplate()
        CPULimit(seconds: 1)
        OpenFileLimit(count: 64)
        FileSizeLimit(mebibytes: 2)
        ThreadLimit(count: 24)
    }

    @Definition public static var forkedCrowded: AppExtensionPoint {
        Name("forked-crowded")
        Lifecycle(.perClient)
        ForkFromTemplate()
        ProcessLimit(count: 32)
    }

    @Definition public static var forkedBrief: AppExtensionPoint {
        Name("forked-brief")
        EnhancedSecurity()
        Lifecycle(.perClient)
        ForkFromTemplate()
        IdleTimeout(.milliseconds(50))
    }
}
