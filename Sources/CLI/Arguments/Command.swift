import Support

/// One `--name`, with or without a value.
package struct Option: Hashable, Sendable {
    package let name: String
    /// What the value is called in help; nil for a switch.
    package let valueName: String?
    package let summary: String
    package let isRepeatable: Bool

    package init(_ name: String, _ valueName: String? = nil, _ summary: String, isRepeatable: Bool = false) {
        self.name = name
        self.valueName = valueName
        self.summary = summary
        self.isRepeatable = isRepeatable
    }

    package static let config = Option(
        "config", "FILE", "The configuration (default: $PINGATE_CONFIG, else ./pingate.yaml)")
    package static let json = Option("json", nil, "Print JSON")
    package static let help = Option("help", nil, "Show this help")
    static let common = [config, help]
}

package enum ExitStatus: Int32, Sendable {
    case fine = 0
    /// The answer is no: untrusted, not found, refused.
    case no = 1
    case badInput = 2
}

/// A command's definition, from which both parsing and help come.
package struct Command: Sendable {
    /// One word or two, as in `identity import`.
    package let name: String
    package let summary: String
    /// As help shows them: `NAME` is required, `[NAME]` optional, and a final `…` means any more.
    package let operands: [String]
    package let options: [Option]
    package let example: String
    /// A thrown `Problem` is printed, and ends the program with `badInput`.
    package let run: @Sendable (Invocation) throws -> ExitStatus

    package init(
        _ name: String, summary: String, operands: [String] = [], options: [Option] = [], example: String,
        run: @escaping @Sendable (Invocation) throws -> ExitStatus
    ) {
        self.name = name
        self.summary = summary
        self.operands = operands
        self.options = options + Option.common
        self.example = example
        self.run = run
    }

    var words: [String] { name.split(separator: " ").map(String.init) }

    /// Whether the name begins with these words and has more.
    func continues(_ start: [String]) -> Bool { words.count > start.count && words.starts(with: start) }

    /// Whether the operands are another command line, as with `env` and `sudo`. The first one ends the options.
    var runsAnotherProgram: Bool { operands.first == "COMMAND" }

    /// The option that `word` names, if that option takes the next word as its value.
    func option(awaitingValueAfter word: String) -> Option? {
        options.first { "--\($0.name)" == word && $0.valueName != nil }
    }

    func operandPositions(in arguments: [String]) -> [Int] {
        var positions: [Int] = []
        var unread = arguments.indices[...]
        while let index = unread.popFirst() {
            let word = arguments[index]
            if word == "--" { return positions + unread }
            if !word.hasPrefix("-") || word == "-" { positions.append(index) }
            if option(awaitingValueAfter: word) != nil { _ = unread.popFirst() }
        }
        return positions
    }

    var operandCount: ClosedRange<Int> {
        let fewest = operands.count { !$0.hasPrefix("[") }
        let most = operands.contains { $0.contains("…") } ? Int.max : operands.count
        return fewest...most
    }
}

/// Commands that help lists under one heading.
package struct CommandGroup: Sendable {
    package let title: String
    package let commands: [Command]

    package init(_ title: String, _ commands: [Command]) {
        self.title = title
        self.commands = commands
    }
}

/// What was typed for a command, already checked against its definition.
package struct Invocation: Sendable {
    package internal(set) var operands: [String] = []
    var given: [Option: [String]] = [:]

    package func has(_ option: Option) -> Bool { given[option] != nil }
    package func value(of option: Option) -> String? { given[option]?.first }
    package func values(of option: Option) -> [String] { given[option] ?? [] }

    package var configFile: FilePath {
        FilePath(value(of: .config) ?? environmentVariable("PINGATE_CONFIG") ?? "pingate.yaml")
    }
}
