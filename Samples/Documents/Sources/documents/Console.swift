import Glibc

/// Writes lines of results and problems and, on a terminal, a line of progress that the next line replaces.
enum Console {
    private static let showsProgress: Bool = isatty(STDERR_FILENO) == 1

    static func show(_ line: String) { write(line, to: STDOUT_FILENO) }

    static func report(_ line: String) { write(line, to: STDERR_FILENO) }

    /// The share comes from the helper, so it may be any number at all.
    static func showProgress(_ share: Double, of path: String) {
        guard showsProgress, (0...1).contains(share) else { return }
        let percent = share < 1 ? "\(Int(share * 100))% of \(harmless(path))" : ""
        put("\r\u{1B}[K" + percent, to: STDERR_FILENO)
    }

    private static func write(_ line: String, to descriptor: Int32) {
        if showsProgress { put("\r\u{1B}[K", to: STDERR_FILENO) }
        put(harmless(line) + "\n", to: descriptor)
    }

    private static func put(_ text: String, to descriptor: Int32) { _ = Glibc.write(descriptor, text, text.utf8.count) }

    /// A document's text can't be trusted to leave the terminal alone.
    private static func harmless(_ text: String) -> String {
        text.unicodeScalars.map { $0.properties.generalCategory == .control ? "?" : String($0) }.joined()
    }
}
