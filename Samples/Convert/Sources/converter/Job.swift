import Bulkhead
import ConvertAPI
import FoundationEssentials
import Glibc

enum Job: String {
    case frame
    case pdf
    case thumbnail

    /// Converts one file, and returns the result's path. Only a finished result gets that name, and it replaces nothing.
    func run(on path: String, into folder: String) async throws -> String {
        let name = URL(filePath: path).lastPathComponent
        let result = "\(folder)/\(name).\(self == .pdf ? "pdf" : "png")"
        let unfinished = "\(folder)/.\(UUID())"
        let input = try SharedFile(reading: path)
        defer { unlink(unfinished) }
        try await converter(reportingTo: Progress(path: path))
            .convert(input, named: name, to: SharedFile(writing: unfinished))
        guard link(unfinished, result) == 0 else {
            throw ConversionFailure("can't make \(result): \(String(cString: strerror(errno)))")
        }
        return result
    }

    private func converter(reportingTo display: Progress) -> any Converter {
        switch self {
        case .frame: VideoConverterClient(host: display)
        case .pdf: DocumentConverterClient(host: display)
        case .thumbnail: ImageConverterClient(host: display)
        }
    }
}

private struct Progress: ProgressDisplay {
    let path: String

    func show(percent: Int) { report("\(path): \(min(max(percent, 0), 100))%") }
}

/// Writes a line to standard error. Neither a file's name nor a helper's words can be trusted to leave a terminal alone.
func report(_ text: String) {
    let line = text.unicodeScalars.map {
        [.control, .format].contains($0.properties.generalCategory) ? "?" : String($0)
    }
    let bytes = Array((line.joined() + "\n").utf8)
    _ = write(STDERR_FILENO, bytes, bytes.count)
}
