import Bulkhead
import CVips
import ConvertAPI

/// Calls libvips under `EnhancedSecurity()`: it can start no program, and read only its modules and the fonts.
@main
struct ImageHelper: ImageConverterExtension {
    private static let size: Int32 = 256

    /// This loads the modules, so a spare helper has done that before its input comes.
    init() { if vips_init("ImageHelper") != 0 { fatalError(String(cString: vips_error_buffer())) } }

    func convert(_ input: SharedFile, named name: String, to output: SharedFile) async throws {
        // libvips reports from threads that can't wait for the host, so the latest figure is passed on from here.
        let (percents, progress) = AsyncStream<Int>.makeStream(bufferingPolicy: .bufferingNewest(1))
        async let work: Void = {
            defer { progress.finish() }
            try input.withPath(named: name) { image in
                try output.withPath(named: "thumbnail.png") { try Self.shrink(image, to: $0, progress: progress) }
            }
        }()
        for await percent in percents { try await ProgressDisplayClient.current.show(percent: percent) }
        try await work
    }

    private static func shrink(_ source: String, to target: String, progress: AsyncStream<Int>.Continuation) throws {
        guard let thumbnail = shim_thumbnail(source, size) else { throw failure }
        progress.yield(0)
        defer { g_object_unref(thumbnail) }
        let status = withUnsafePointer(to: progress) { context in
            shim_save_png(thumbnail, target, UnsafeMutableRawPointer(mutating: context)) { _, state, context in
                context!.load(as: AsyncStream<Int>.Continuation.self).yield(Int(state!.pointee.percent))
            }
        }
        guard status == 0 else { throw failure }
    }

    private static var failure: ConversionFailure {
        ConversionFailure(
            "libvips: " + (String(cString: vips_error_buffer()).split(separator: "\n").first ?? "it failed"))
    }
}
