import Bulkhead

/// Turns a file that nobody has vouched for into another. It throws ``ConversionFailure`` for one that it can't.
public protocol Converter: Sendable {
    /// `name` is what the input's sender called it.
    func convert(_ input: SharedFile, named name: String, to output: SharedFile) async throws
}

/// Gives the middle frame of a video, or the first if its length is not known, as a PNG.
public protocol VideoConverter: Converter {}
/// Gives a document as a PDF.
public protocol DocumentConverter: Converter {}
/// Gives a thumbnail of an image, as a PNG.
public protocol ImageConverter: Converter {}

/// What a helper may tell its host.
public protocol ProgressDisplay: Sendable {
    func show(percent: Int) async throws
}

public struct ConversionFailure: Error, Codable, CustomStringConvertible {
    public let description: String

    public init(_ description: String) { self.description = description }
}

// With `.perCall`, an input that takes over its helper never meets another's.
extension AppExtensionPoint {
    @Definition
    public static var video: AppExtensionPoint {
        Name("video")
        Interface(VideoConverter.self)
        HostInterface(ProgressDisplay.self)
        Lifecycle(.perCall(processes: 2))
        CallTimeout(.seconds(120))
        MemoryLimit(mebibytes: 2048)
        ProcessLimit(count: 256)
        TemporaryDiskLimit(mebibytes: 8192)
    }

    @Definition
    public static var document: AppExtensionPoint {
        Name("document")
        Interface(DocumentConverter.self)
        HostInterface(ProgressDisplay.self)
        ReadPath("/var/spool/libreoffice", reason: "Debian lists LibreOffice's extensions there")
        Lifecycle(.perCall(processes: 2))
        CallTimeout(.seconds(120))
        MemoryLimit(mebibytes: 2048)
        ProcessLimit(count: 256)
        TemporaryDiskLimit(mebibytes: 1024)
    }

    @Definition
    public static var image: AppExtensionPoint {
        Name("image")
        Interface(ImageConverter.self)
        HostInterface(ProgressDisplay.self)
        EnhancedSecurity()
        TemporaryFolder(reason: "libvips opens files by path")
        LoadableModules("/usr/lib/*/vips-modules-*", reason: "to read HEIF, JPEG XL and PDF")
        LoadableModules("/usr/lib64/vips-modules-*", reason: "the same, on Fedora")
        Fonts(reason: "to draw the text in PDF and SVG")
        EnvironmentVariable(
            "VIPS_NOVECTOR", value: "1", reason: "EnhancedSecurity() forbids the code that it would generate")
        EnvironmentVariable("VIPS_CONCURRENCY", value: "2", reason: "each thread takes memory")
        Lifecycle(.perCall(processes: 2))
        CallTimeout(.seconds(120))
        MemoryLimit(mebibytes: 1024)
        TemporaryDiskLimit(mebibytes: 1024)
    }
}
