import Bulkhead

public protocol Analyzer: Sendable {
    func wordCount(in text: String) async throws -> Int
}

public protocol Office: Sendable {
    func userName() async throws -> String
}

public protocol Work: Sendable {
    func greeting() async throws -> String
}

public protocol Linter: Sendable {
    func findings(in path: String) async throws -> [String]
}

public protocol Converter: Sendable {
    func convert(_ input: SharedFile, into output: SharedFile) async throws
}

public struct Frame: Codable, Sendable {}

public protocol Player: Sendable {
    func frames(of video: SharedFile) async throws -> AsyncThrowingStream<Frame, any Error>
}

public protocol Document: RemoteObject {
    func text(ofPage number: Int) async throws -> String
}

public protocol Reader: Sendable {
    func open(_ file: SharedFile, progress: @escaping @Sendable (Double) -> Void) async throws -> any Document
}

extension AppExtensionPoint {
    @Definition public static var reader: AppExtensionPoint {
        Name("reader")
        Interface(Reader.self)
        Lifecycle(.perClient(processes: 20, queue: 100))
    }

    @Definition public static var work: AppExtensionPoint {
        Name("work")
        Interface(Work.self)
        HostInterface(Office.self)
    }

    @Definition public static var linter: AppExtensionPoint {
        Name("linter")
        Interface(Linter.self)
        Scope(restriction: .none)
        EnhancedSecurity()
        ChosenFolder(reason: "to read the project")
        StateFolder(reason: "to remember things")
    }

    @Definition public static var speller: AppExtensionPoint {
        Name("speller")
        Interface(Speller.self)
        Lifecycle(.perCall(processes: 8, spares: 2))
        ForkFromTemplate()
        ChosenFile("words", reason: "to know the customer's own terms")
    }

    @Definition public static var player: AppExtensionPoint {
        Name("player")
        Interface(Player.self)
        Lifecycle(.perCall(processes: 4, queue: 100))
        EnhancedSecurity()
        TemporaryFolder(reason: "libvips opens files by path")
        LoadableModules("/usr/lib/*/vips-modules-*", reason: "to read HEIF, JPEG XL and PDF")
        Fonts(reason: "to draw the text in PDF and SVG")
        EnvironmentVariable("VIPS_NOVECTOR", value: "1", reason: "EnhancedSecurity() forbids generated code")
        UnixSocket("/run/clamav/clamd.ctl", reason: "to scan uploads")
    }

    @Definition public static var converter: AppExtensionPoint {
        Name("converter")
        Interface(Converter.self)
        Lifecycle(.pool(size: 4, queue: 100, callsPerHelper: 1000))
        FetchHost("api.example.org", reason: "to look words up")
        VaultGroup("org.example.app", reason: "to sign in")
    }

    @Definition public static var shouter: AppExtensionPoint { Name("shouter") }
}

public protocol Speller: Sendable {}
