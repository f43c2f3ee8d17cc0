import Bulkhead
import EchoAPI

public protocol ForkedEcho: Sendable {
    func echo(_ small: Small) async throws -> Small
}

/// Its set-up fills 100 MiB.
public protocol HeavyEcho: ForkedEcho {}
public protocol CappedEcho: ForkedEcho {}

public protocol Sniffer: Sendable {
    func describe(_ file: SharedFile) async throws -> String
}

public protocol Runner: Sendable {
    func runTrue() async throws
}

public protocol ForkedRunner: Runner {}

extension AppExtensionPoint {
    @Definition
    public static var forkedEcho: AppExtensionPoint {
        Name("forked-echo")
        Interface(ForkedEcho.self)
        EnhancedSecurity()
        Lifecycle(.perCall)
        ForkFromTemplate()
    }

    @Definition
    public static var heavyEcho: AppExtensionPoint {
        Name("heavy-echo")
        Interface(HeavyEcho.self)
        EnhancedSecurity()
        Lifecycle(.perCall)
        ForkFromTemplate()
    }

    @Definition
    public static var cappedEcho: AppExtensionPoint {
        Name("capped-echo")
        Interface(CappedEcho.self)
        EnhancedSecurity()
        Lifecycle(.perCall)
        ForkFromTemplate()
        MemoryLimit(mebibytes: 256)
    }

    @Definition
    public static var sniffer: AppExtensionPoint {
        Name("sniffer")
        Interface(Sniffer.self)
        EnhancedSecurity()
        Lifecycle(.perCall)
        ForkFromTemplate()
        ReadPath("/usr/lib/file/magic.mgc", reason: "to know the kinds of file")
    }

    @Definition
    public static var runner: AppExtensionPoint {
        Name("runner")
        Interface(Runner.self)
        Lifecycle(.perCall)
    }

    @Definition
    public static var forkedRunner: AppExtensionPoint {
        Name("forked-runner")
        Interface(ForkedRunner.self)
        Lifecycle(.perCall)
        ForkFromTemplate()
    }
}
