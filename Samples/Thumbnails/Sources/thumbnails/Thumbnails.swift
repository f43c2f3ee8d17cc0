import Bulkhead
import FoundationEssentials
import Glibc
import ThumbnailAPI

struct Failure: Error, CustomStringConvertible {
    let description: String

    init(_ description: String) { self.description = description }

    /// The failure of the last system call.
    static var system: Failure { Failure(String(cString: strerror(errno))) }
}

/// The host. It opens and writes files, and never looks inside an image.
@main
struct Thumbnails {
    static let side: Int = 128

    static func main() async {
        let options = Options(CommandLine.arguments.dropFirst())
        let console = Console()
        var folder: OutputFolder
        do {
            folder = try OutputFolder(options.output, protecting: options.files)
        } catch {
            console.report(options.output, error)
            exit(1)
        }

        let thumbnailer = ThumbnailerClient()
        var failures = 0
        for (index, file) in options.files.enumerated() {
            console.showProgress(done: index, of: options.files.count)
            do {
                let thumbnail = try await thumbnailer.thumbnail(ofPNG: try openInput(file), fitting: side)
                try folder.write(thumbnail, madeFrom: file)
            } catch {
                failures += 1
                console.report(file, error)
            }
        }
        console.clearProgress()
        let count = options.files.count - failures
        print(
            "Wrote \(count) thumbnail\(count == 1 ? "" : "s") to \(options.output)"
                + (failures > 0 ? "; \(failures) failed" : ""))
        exit(failures == 0 ? 0 : 1)
    }
}
