import Glibc

struct Options {
    enum Command: String {
        case list
        case extract
    }

    private static let usage: String = """
        usage: archive list FILE
               archive extract [--output DIR] [--limit MIB] [--progress] FILE

        FILE is a tar, zip, 7z or other archive, or - for standard input. Extracting writes at most --limit mebibytes
        (default: 4096) under DIR (default: extracted). Progress is shown on a terminal, or with --progress.
        """

    let command: Command
    let file: String
    private(set) var output: String = "extracted"
    private(set) var limitMebibytes: Int = 4096
    private(set) var showsProgress: Bool = isatty(STDERR_FILENO) == 1

    /// Exits if the arguments are wrong or ask for help.
    init(_ arguments: ArraySlice<String>) {
        var (rest, words) = (arguments, [String]())
        while let argument = rest.popFirst() {
            let parts = argument.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
            func value() -> String { parts.count > 1 ? parts[1] : rest.popFirst() ?? "" }
            switch parts[0] {
            case "-h", "--help":
                print(Self.usage)
                exit(0)
            case "--output": output = value()
            case "--limit": limitMebibytes = Int(value()) ?? 0
            case "--progress": showsProgress = true
            case "--": words += exchange(&rest, with: [])
            case _ where argument.hasPrefix("-") && argument != "-": Self.refuse("unknown option \(argument)")
            default: words.append(argument)
            }
        }
        guard words.count == 2, let command = Command(rawValue: words[0]) else {
            Self.refuse("give list or extract, and one file")
        }
        if output.isEmpty { Self.refuse("--output needs a folder") }
        if !(1...1 << 40).contains(limitMebibytes) { Self.refuse("--limit needs a positive number") }
        (self.command, file) = (command, words[1])
    }

    private static func refuse(_ reason: String) -> Never {
        Console.write("archive: \(reason.harmless)\n\(usage)\n")
        exit(2)
    }
}
