// Arguments reads a command line. A `Program` is a list of `Command`s with their `Option`s, and parsing, help,
// the manual page and shell completion all follow from that one definition. A command is run with an
// `Invocation`, which holds what was typed.

import Support

/// A set of commands, and the reading of a command line against them.
package struct Program: Sendable {
    package enum Request: Sendable {
        case run(Command, Invocation)
        /// Text to print: help, the version, the manual page or completions.
        case help(String)
    }

    let name: String
    let summary: String
    let groups: [CommandGroup]
    let about: About

    package init(name: String, summary: String, groups: [CommandGroup], about: About) {
        self.about = about
        self.name = name
        self.summary = summary
        self.groups = groups
    }

    var commands: [Command] { groups.flatMap(\.commands) }

    package func parse(_ arguments: [String]) throws(Problem) -> Request {
        if arguments == ["--version"] { return .help(versionText) }
        if arguments == ["--manual"] { return .help(manualPage) }
        if arguments.first == "--complete" { return .help(completion(of: arguments.dropFirst()).text) }
        var (words, rest) = Self.separateCommandWords(from: arguments, among: commands)
        let command = commands.first { $0.words == words }
        // Whatever follows another program's name belongs to that program, `--help` included.
        if let command, command.runsAnotherProgram,
            let start = command.operandPositions(in: rest).first, !rest[..<start].contains("--")
        {
            rest.insert("--", at: start)
        }
        let wantsHelp = rest.prefix { $0 != "--" }.contains { $0 == "--help" || $0 == "-h" }
        if words.first == "help" { return try parse(words.dropFirst() + rest + ["--help"]) }
        guard let command else {
            // The commands that begin with what was typed, such as all those of `keychain`.
            let family = commands.filter { $0.words.starts(with: words) }
            if !family.isEmpty, wantsHelp || arguments.isEmpty { return .help(overview(of: family)) }
            if words.isEmpty { words = Array(rest.prefix(1)) }
            throw unknownCommand(words, family: words.first?.hasPrefix("-") == true ? [] : family)
        }
        return wantsHelp ? .help(help(for: command)) : .run(command, try read(rest, for: command))
    }

    /// Options may stand before, between and after the words of the command.
    static func separateCommandWords(
        from arguments: [String], among commands: [Command]
    ) -> (words: [String], rest: [String]) {
        let takesValue = Set(
            commands.flatMap(\.options).filter { $0.valueName != nil }.map { "--\($0.name)" })
        var words: [String] = []
        var rest: [String] = []
        var unread = arguments[...]
        while commands.contains(where: { $0.continues(words) }), unread.first != "--" {
            guard let argument = unread.popFirst() else { break }
            if argument.hasPrefix("-") { rest.append(argument) } else { words.append(argument) }
            if takesValue.contains(argument), let value = unread.popFirst() { rest.append(value) }
        }
        return (words, rest + unread)
    }

    private func unknownCommand(_ words: [String], family: [Command]) -> Problem {
        let typed = words.joined(separator: " ")
        guard family.isEmpty else {
            let choices = family.compactMap(\.words.last).joined(separator: ", ")
            return Problem("`\(name) \(typed)` needs one more word", hint: "add one of: \(choices)")
        }
        let known = commands.flatMap { [$0.name, $0.words[0]] }
        let hint = typed.nearest(among: known).map { "did you mean `\(name) \($0)`?" }
        return Problem(
            "\(typed.quoted) is not a command", hint: hint ?? "`\(name) --help` lists the commands")
    }

    private func read(_ arguments: [String], for command: Command) throws(Problem) -> Invocation {
        let usageHint = "usage: \(usage(of: command))"
        var invocation = Invocation()
        var unread = arguments[...]
        while let argument = unread.popFirst() {
            if argument == "--" {
                invocation.operands += unread
                break
            }
            guard argument.hasPrefix("-"), argument != "-" else {
                invocation.operands.append(argument)
                continue
            }
            // An option's value is attached with `=`, or else is the next argument.
            let parts = argument.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
            let typed = String(parts[0])
            let attached = parts.dropFirst().first.map(String.init)
            guard let option = command.options.first(where: { "--\($0.name)" == typed }) else {
                let guess = typed.nearest(among: command.options.map { "--\($0.name)" })
                throw Problem(
                    "`\(name) \(command.name)` has no option \(typed.quoted)",
                    hint: guess.map { "did you mean \($0)?" } ?? usageHint)
            }
            guard let valueName = option.valueName else {
                guard attached == nil else { throw Problem("\(typed) takes no value", hint: usageHint) }
                invocation.given[option] = []
                continue
            }
            guard let value = attached ?? unread.popFirst() else {
                throw Problem("\(typed) needs a value", hint: "write \(typed) \(valueName)")
            }
            guard option.isRepeatable || !invocation.has(option) else {
                throw Problem("\(typed) is given twice", hint: "keep one of them")
            }
            invocation.given[option, default: []].append(value)
        }
        let count = invocation.operands.count
        if count < command.operandCount.lowerBound {
            throw Problem("\(command.operands[count]) is missing", hint: usageHint)
        }
        // The surplus is not echoed: it may be a secret that was meant for standard input.
        if count > command.operandCount.upperBound { throw Problem("too many arguments", hint: usageHint) }
        return invocation
    }
}
