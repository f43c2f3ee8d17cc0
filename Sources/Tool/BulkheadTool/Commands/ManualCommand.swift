enum ManualCommand: Command {
    static let help: Help = Help(
        name: "manual", summary: "Print this tool's manual page, in roff", usage: "",
        examples: ["| man -l -", "> ~/.local/share/man/man1/bulkhead.1"])

    private static let variables: KeyValuePairs<String, String> = [
        "BULKHEAD_LAUNCH": "direct or systemd, to force one launcher",
        "BULKHEAD_SANDBOX":
            "Any of no-namespaces, no-cgroup, allow-seccomp-only, allow-whole-proc, allow-sanitizers and allow-core-dumps, with commas between",
        "BULKHEAD_TRACE": "1 to log each call", "BULKHEAD_DEBUG": "1 to remove deadlines and the idle timeout",
        "BULKHEAD_LOG": "debug to show helpers' messages of that level", "BULKHEAD_POLL": "0 to turn polling off",
    ]

    static func run(_ arguments: Arguments) -> Int32 {
        var lines = [
            #".TH BULKHEAD 1 "" "bulkhead \#(Tool.version)""#, ".SH NAME",
            #"bulkhead \- "# + text(Tool.summary.prefix(1).lowercased() + Tool.summary.dropFirst()), ".SH SYNOPSIS",
            ".B bulkhead", "COMMAND [ARGUMENT...]", ".SH DESCRIPTION",
            "Bulkhead runs a Swift program's risky code in sandboxed helper processes.", text(Tool.operandNote),
            ".SH COMMANDS",
        ]
        for help in Tool.helps {
            lines += [".SS " + text(help.name), ".B " + text("bulkhead " + help.name)]
            lines += (help.usage.isEmpty ? [] : [text(help.usage)]) + [".PP", text(help.summary + ".")]
            lines += help.details.split(separator: "\n").map { text(String($0)) }
            lines += entries(help.options)
            lines += [".PP", ".EX"] + help.exampleCommands.map(text) + [".EE"]
        }
        lines +=
            [".SH ENVIRONMENT", "A host reads these, and so do the commands that start a helper."] + entries(variables)
        lines += [".SH EXIT STATUS", "0 for success, 1 for a failure and 2 for a mistake in the arguments."]
        lines += [
            ".SH SEE ALSO", ".BR systemctl (1),", ".BR landlock (7),", "and the docs folder of Bulkhead's source.",
        ]
        print(lines.joined(separator: "\n"))
        return 0
    }

    private static func entries(_ pairs: KeyValuePairs<String, String>) -> [String] {
        pairs.flatMap { [".TP", ".B " + text($0.key), text($0.value + ".")] }
    }

    /// So that roff takes none of it for a request, and leaves what users will copy as it is.
    private static func text(_ plain: String) -> String {
        let escapes: [Character: String] = ["\\": #"\e"#, "-": #"\-"#, "'": #"\(aq"#, "`": #"\(ga"#, "~": #"\(ti"#]
        return (plain.hasPrefix(".") ? #"\&"# : "") + plain.map { escapes[$0] ?? String($0) }.joined()
    }
}
