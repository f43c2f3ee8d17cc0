enum CompletionCommand: Command {
    static let help: Help = Help(
        name: "completion", summary: "Print a script that completes this tool's commands in a shell",
        usage: "bash|zsh|fish", details: "Each example writes where its shell looks. Make that folder first.",
        operands: 1...1,
        examples: [
            "bash > ~/.local/share/bash-completion/completions/bulkhead", #"zsh > "$fpath[1]/_bulkhead""#,
            "fish > ~/.config/fish/completions/bulkhead.fish",
        ])

    static func run(_ arguments: Arguments) throws(UsageError) -> Int32 {
        switch arguments.operands[0] {
        case "bash": print(bash)
        case "zsh": print(zsh)
        case "fish": print(fish)
        case let other: throw UsageError("There is no script for '\(other)'. The shells are bash, zsh and fish.")
        }
        return 0
    }

    /// Where it offers nothing, the shell offers files.
    private static var bash: String {
        let cases = Tool.helps.map {
            "        \($0.name)) words=\(quoted(($0.forms.map(\.name) + ["--help"]).joined(separator: " "))) ;;"
        }
        return """
            _bulkhead() {
                local word=${COMP_WORDS[COMP_CWORD]} words=
                if ((COMP_CWORD == 1)); then
                    words=\(quoted((Tool.helps.map(\.name) + ["--help", "--version"]).joined(separator: " ")))
                elif [[ $word == -* ]]; then
                    case ${COMP_WORDS[1]} in
            \(cases.map { "    " + $0 }.joined(separator: "\n"))
                    esac
                fi
                mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
            }
            complete -o default -F _bulkhead bulkhead
            """
    }

    private static var zsh: String {
        func plain(_ text: String) -> String { text.map { "[]:\\".contains($0) ? "\\\($0)" : "\($0)" }.joined() }
        let cases = Tool.helps.map { help in
            let options = help.forms.map { form in
                quoted("*\(form.name)[\(plain(form.text))]" + (form.value.map { ":\($0):_files" } ?? ""))
            }
            return "    \(help.name)) _arguments \((options + ["--help", "'*:file:_files'"]).joined(separator: " ")) ;;"
        }
        return """
            #compdef bulkhead
            if ((CURRENT == 2)); then
                local -a choices=(
            \(Tool.helps.map { "        " + quoted("\($0.name):\($0.summary)") }.joined(separator: "\n"))
                )
                _describe command choices
                return
            fi
            shift words
            ((CURRENT--))
            case $words[1] in
            \(cases.joined(separator: "\n"))
            esac
            """
    }

    private static var fish: String {
        Tool.helps.flatMap { help in
            ["complete -c bulkhead -f -n __fish_use_subcommand -a \(help.name) -d \(quoted(help.summary))"]
                + help.forms.map { form in
                    "complete -c bulkhead -n '__fish_seen_subcommand_from \(help.name)' -l \(form.name.dropFirst(2))"
                        + (form.value == nil ? "" : " -r") + " -d \(quoted(form.text))"
                }
        }.joined(separator: "\n")
    }

    private static func quoted(_ text: String) -> String {
        "'" + text.map { $0 == "'" ? #"'\''"# : "\($0)" }.joined() + "'"
    }
}
