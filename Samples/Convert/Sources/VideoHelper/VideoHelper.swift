import Bulkhead
import ConvertAPI
import FoundationEssentials

/// Runs ffmpeg. A camera writes an MP4's index at its end, so ffmpeg needs a path that it can seek in, and not a pipe.
@main
struct VideoHelper: VideoConverterExtension {
    func convert(_ input: SharedFile, named name: String, to output: SharedFile) async throws {
        let display = ProgressDisplayClient.current
        try await input.withPath(named: name) { video in
            try await display.show(percent: 20)
            let length = try await run(
                "ffprobe", "-select_streams", "v:0", "-show_entries", "stream=duration", "-of", "csv=p=0", video)
            try await display.show(percent: 50)
            try await output.withPath(named: "frame.png") { frame in
                // With no frame at or after that time, ffmpeg writes nothing and calls that a success.
                for time in [(Double(length) ?? 0) / 2, 0] {
                    _ = try await run(
                        "ffmpeg", "-ss", "\(time)", "-i", video, "-frames:v", "1", "-update", "1", "-y", frame)
                    if FileManager.default.contents(atPath: frame)?.isEmpty == false { return }
                }
                throw ConversionFailure("it has no frame")
            }
        }
    }

    /// Returns the first line that the program prints.
    private func run(_ program: String, _ arguments: String...) async throws -> String {
        let result = try await HelperProgram(program, arguments: ["-v", "error"] + arguments).run(
            outputLimitBytes: 4096)
        guard result.status == 0 else {
            let complaints = String(decoding: result.standardError, as: UTF8.self).split(separator: "\n")
            throw ConversionFailure("\(program): \(complaints.last ?? "it was killed")")
        }
        return String(decoding: result.standardOutput.prefix { $0 != UInt8(ascii: "\n") }, as: UTF8.self)
    }
}
