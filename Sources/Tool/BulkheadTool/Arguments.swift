/// What a command takes, from which both its help and the parsing of its arguments follow.
struct Help {
    let name: String
    let summary: String
    /// What follows the command's name.
    let usage: String
    var details: String = ""
    /// Each as `--flag` or `--option VALUE`, with what it does.
    var options: KeyValuePairs<String, String> = [:]
    var operands: ClosedRange<Int> = 0...0
    /// Whether all that follows the first operand belongs to another program.
    var passesRestOn: Bool = false
    let examples: [String]

    var exampleCommands: [String] { examples.map { "bulkhead \(name)" + ($0.isEmpty ? "" : " " + $0) } }

    /// Each option's name, and the word that stands for its value if it takes one.
    var forms: [(name: String, value: String?, text: String)] {
        options.map { form, text in
            let words = form.split(separator: " ").map(String.init)
            return (words[0], words.dropFirst().first, text)
        }
    }

    var text: String {
        let optionTable = options.isEmpty ? "" : "Options:\n" + table(options.map { [$0.key, $0.value] }, indent: "  ")
        let exampleList = "Examples:\n" + exampleCommands.map { "  " + $0 }.joined(separator: "\n")
        return [summary + ".", "Usage: bulkhead \(name) \(usage)", details, optionTable, exampleList].filter {
            !$0.isEmpty
        }
        .joined(separator: "\n\n")
    }
}

struct Arguments {
    private(set) var operands: [String] = []
    private var options: [String: [String]] = [:]

    init(_ words: ArraySlice<String>, for help: Help) throws(UsageError) {
        var rest = words
        while let word = rest.popFirst() {
            if word == "--" {
                operands += exchange(&rest, with: [])
            } else if word == "--help" || word == "-h" {
                options["--help"] = []
                return
            } else if word.hasPrefix("-"), word != "-" {
                try add(option: word, rest: &rest, help: help)
            } else {
                operands += [word] + (help.passesRestOn ? exchange(&rest, with: []) : [])
            }
        }
        guard operands.count <= help.operands.upperBound else {
            throw UsageError("'\(operands[help.operands.upperBound])' was not expected.")
        }
        guard help.operands.contains(operands.count) else {
            throw UsageError("Usage: bulkhead \(help.name) \(help.usage)")
        }
    }

    func has(_ option: String) -> Bool { options[option] != nil }
    func values(_ option: String) -> [String] { options[option] ?? [] }

    func value(_ option: String) throws(UsageError) -> String? {
        guard values(option).count < 2 else { throw UsageError("\(option) can be given only once.") }
        return values(option).first
    }

    func required(_ option: String) throws(UsageError) -> String {
        guard let value = try value(option) else { throw UsageError("\(option) is required.") }
        return value
    }

    private mutating func add(option word: String, rest: inout ArraySlice<String>, help: Help) throws(UsageError) {
        let name = String(word.prefix { $0 != "=" })
        let attached = word == name ? nil : String(word.dropFirst(name.count + 1))
        guard let form = help.forms.first(where: { $0.name == name }) else {
            throw UsageError("'\(name)' is not an option of this command.")
        }
        guard form.value != nil else {
            guard attached == nil else { throw UsageError("\(name) takes no value.") }
            options[name] = []
            return
        }
        guard let value = attached ?? rest.popFirst(), !value.isEmpty else {
            throw UsageError("\(name) needs a value.")
        }
        options[name, default: []].append(value)
    }
}
