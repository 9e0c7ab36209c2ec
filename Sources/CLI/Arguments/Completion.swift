/// What may be typed next. The scripts in packaging/completions ask for it with `--complete WORD…`, whose
/// last word is the unfinished one.
enum Completion {
    /// Each word, with its summary.
    case words([String: String])
    case files
    /// Another program's command line, which begins after this many words.
    case program(after: Int)

    /// The kind, and then a line for each word: the word, a space and its summary.
    var text: String {
        switch self {
        case .words(let summaries):
            (["words"] + summaries.map { "\($0) \($1)" }.sorted()).joined(separator: "\n")
        case .files: "files"
        case .program(let count): "program \(count)"
        }
    }

    fileprivate static func words(_ choices: [(String, String)], beginning start: String) -> Completion {
        .words(Dictionary(choices.filter { $0.0.hasPrefix(start) }) { first, _ in first })
    }

    /// The completions of a value follow from its name in help, such as `FILE` or `ssl|basic`. `lead` is the
    /// part of the word before the value, such as `--policy=`.
    fileprivate static func value(named name: String, after lead: String = "", beginning start: String)
        -> Completion
    {
        if ["FILE", "DIR", "PATH", "IN", "OUT"].contains(name.filter(\.isLetter)) { return .files }
        let choices = name.contains("|") ? name.split(separator: "|") : []
        return words(choices.map { (lead + $0, "") }, beginning: start)
    }
}

extension Program {
    func completion(of line: ArraySlice<String>) -> Completion {
        let finished = Array(line.dropLast())
        let current = line.last ?? ""
        let (words, rest) = Self.separateCommandWords(from: finished, among: commands)
        let command = commands.first { $0.words == words }
        let operands = command?.operandPositions(in: rest) ?? []
        let options = command?.options ?? Option.common
        if command?.runsAnotherProgram == true, !operands.isEmpty || rest.last == "--" {
            return .program(after: finished.count - rest.count + (operands.first ?? rest.count))
        }
        let takesOptions = !rest.contains("--")
        for option in options where takesOptions {
            guard let value = option.valueName else { continue }
            let typed = "--" + option.name
            if finished.last == typed { return .value(named: value, beginning: current) }
            if current.hasPrefix(typed + "=") {
                return .value(named: value, after: typed + "=", beginning: current)
            }
        }
        if current.hasPrefix("-"), takesOptions {
            let open = options.filter { $0.isRepeatable || !rest.contains("--" + $0.name) }
            let version = finished.isEmpty ? [("--version", "Show the version")] : []
            return .words(open.map { ("--" + $0.name, $0.summary) } + version, beginning: current)
        }
        if let command, operands.count < command.operandCount.upperBound {
            if command.runsAnotherProgram { return .program(after: finished.count) }
            let operand = command.operands[min(operands.count, command.operands.count - 1)]
            return .value(named: operand, beginning: current)
        }
        return .words(nextWords(after: words), beginning: current)
    }

    /// A word that only begins commands is described by the words that can follow it.
    private func nextWords(after words: [String]) -> [(String, String)] {
        let longer = commands.filter { $0.continues(words) }
        return Dictionary(grouping: longer) { $0.words[words.count] }.map { word, family in
            let whole = family.first { $0.words.count == words.count + 1 }
            return (word, whole?.summary ?? family.compactMap(\.words.last).joined(separator: ", "))
        }
    }
}
