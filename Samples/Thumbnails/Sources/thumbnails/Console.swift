import Glibc

/// Standard error: a line for each failure and, on a terminal, a progress bar below them.
struct Console {
    private let isTerminal: Bool = isatty(STDERR_FILENO) == 1

    static func write(_ text: String) { _ = Glibc.write(STDERR_FILENO, text, text.utf8.count) }

    func showProgress(done: Int, of total: Int) {
        guard isTerminal else { return }
        let filled = 30 * done / total
        let bar = String(repeating: "#", count: filled) + String(repeating: "-", count: 30 - filled)
        Self.write("\r[\(bar)] \(done)/\(total)\u{1B}[K")
    }

    func clearProgress() { if isTerminal { Self.write("\r\u{1B}[K") } }

    /// Neither a file's name nor a helper's words can be trusted to stay on one line, or to leave the terminal alone.
    func report(_ file: String, _ error: any Error) {
        let line = "\(file): \(error)".unicodeScalars.map {
            $0.properties.generalCategory == .control ? " " : String($0)
        }
        clearProgress()
        Self.write(line.joined() + "\n")
    }
}
