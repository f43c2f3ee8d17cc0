import Glibc

struct Options {
    private static let usage: String = """
        usage: thumbnails [--output DIR] FILE.png ...

        Writes a thumbnail of each file, at most 128 pixels a side, under the same name in DIR (default: thumbnails).
        """

    private(set) var output: String = "thumbnails"
    private(set) var files: [String] = []

    /// Exits if the arguments are wrong or ask for help.
    init(_ arguments: ArraySlice<String>) {
        var rest = arguments
        while let argument = rest.popFirst() {
            switch argument {
            case "-h", "--help":
                print(Self.usage)
                exit(0)
            case "--output":
                output = rest.popFirst() ?? ""
            case _ where argument.hasPrefix("--output="):
                output = String(argument.dropFirst("--output=".count))
            case "--":
                files += exchange(&rest, with: [])
            case _ where argument.hasPrefix("-"):
                Self.refuse("unknown option \(argument)")
            default:
                files.append(argument)
            }
        }
        if output.isEmpty { Self.refuse("--output needs a folder") }
        if files.isEmpty { Self.refuse("no files") }
    }

    private static func refuse(_ reason: String) -> Never {
        Console.write("thumbnails: \(reason)\n\(usage)\n")
        exit(2)
    }
}
