import ArchiveAPI
import Glibc

/// Standard error: a line for each problem and, below them, the progress that the helper reports.
struct Console: ProgressDisplay {
    let showsProgress: Bool
    /// 0 if the archive is a pipe.
    var totalBytes: Int = 0

    static func write(_ text: String) { _ = Glibc.write(STDERR_FILENO, text, text.utf8.count) }

    func show(bytesRead: Int) {
        guard showsProgress else { return }
        let percent =
            totalBytes > 0 ? " (\(Int(100 * Double(min(max(bytesRead, 0), totalBytes)) / Double(totalBytes)))%)" : ""
        Self.write("\rRead \(bytesRead >> 10) KiB\(percent)\u{1B}[K")
    }

    func clearProgress() { if showsProgress { Self.write("\r\u{1B}[K") } }

    func report(_ subject: String, _ problem: any Error) {
        clearProgress()
        Self.write("\(subject): \(problem)".harmless + "\n")
    }
}

extension String {
    /// An archive's names can't be trusted to stay on one line, or to leave the terminal alone.
    var harmless: String {
        unicodeScalars.map { [.control, .format].contains($0.properties.generalCategory) ? "?" : String($0) }.joined()
    }
}

extension Entry {
    var name: String { String(decoding: path, as: UTF8.self) }

    var listing: String {
        let (letter, target): (String, String) =
            switch kind {
            case .file: ("-", "")
            case .folder: ("d", "")
            case .symbolicLink(let target): ("l", " -> " + String(decoding: target, as: UTF8.self))
            case .hardLink(let target): ("h", " -> " + String(decoding: target, as: UTF8.self))
            case .special: ("s", "")
            }
        return "\(letter) \(String(repeating: " ", count: max(12 - "\(size)".count, 0)))\(size) \(name)\(target)"
            .harmless
    }
}
