extension Program {
    func usage(of command: Command) -> String {
        ([name, command.name] + command.synopsis).joined(separator: " ")
    }

    var versionText: String { (["\(name) \(about.version)"] + about.libraries).joined(separator: "\n") }

    func help(for command: Command) -> String {
        let options = command.options.map { ("--\($0.name) \($0.valueName ?? "")", $0.summary) }
        return """
            \(command.summary)

            Usage: \(usage(of: command))

            Options:
            \(Self.columns(options, width: options.map(\.0.count).max() ?? 0))

            Example:
            \(command.example.split(separator: "\n").map { "  " + $0 }.joined(separator: "\n"))
            """
    }

    func overview(of shown: [Command]) -> String {
        let names = Set(shown.map(\.name))
        let sections = groups.compactMap { group -> String? in
            let rows = group.commands.filter { names.contains($0.name) }.map { ($0.name, $0.summary) }
            let table = Self.columns(rows, width: names.map(\.count).max() ?? 0)
            return rows.isEmpty ? nil : "\(group.title):\n\(table)"
        }
        let example = shown.first.map { "Example:\n  \($0.example.prefix { $0 != "\n" })" } ?? ""
        let closing = "`\(name) COMMAND --help` describes a command, and `\(name) --version` this build."
        return ([summary, "Usage: \(name) COMMAND [OPTIONS]"] + sections + [example, closing])
            .joined(separator: "\n\n")
    }

    private static func columns(_ rows: [(String, String)], width: Int) -> String {
        let lines = rows.map { term, summary in
            let padding = String(repeating: " ", count: width - term.count)
            return "  \(term)\(padding)  \(summary)"
        }
        return lines.joined(separator: "\n")
    }
}

extension Command {
    /// What follows the command's name.
    var synopsis: [String] { runsAnotherProgram ? ["[OPTIONS]", "--"] + operands : operands + ["[OPTIONS]"] }
}
