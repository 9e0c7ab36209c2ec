extension Program {
    /// In roff, for section 1.
    var manualPage: String {
        let opening = [
            ".TH \(name.uppercased()) 1 \"\" \"\(name) \(about.version)\"",
            // No hyphenation, and a ragged right margin.
            ".nh", ".ad l",
            ".SH NAME", "\(name) \\- \(about.headline.roff)",
            ".SH SYNOPSIS", "\\fB\(name)\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]",
            ".SH DESCRIPTION", summary.roff,
            ".SH OPTIONS", "Every command takes these.",
        ]
        let sections = groups.flatMap { [".SH \($0.title.uppercased())"] + $0.commands.flatMap(section) }
        let topics = about.topics.flatMap { topic in
            [".SH \(topic.title.uppercased())"]
                + topic.entries.flatMap { [".TP", "\\fB\($0.key.roff)\\fR", $0.value.roff] }
        }
        return (opening + Option.common.flatMap(\.roff) + sections + topics).joined(separator: "\n")
    }

    private func section(on command: Command) -> [String] {
        var lines = [".SS \(usage(of: command).roff)", command.summary.roff + "."]
        lines += command.options.filter { !Option.common.contains($0) }.flatMap(\.roff)
        // The example is indented, and keeps its line breaks.
        lines += [".PP", "Example:", ".RS", ".nf"]
        lines += command.example.split(separator: "\n").map(\.roff)
        lines += [".fi", ".RE"]
        return lines
    }
}

extension Option {
    fileprivate var roff: [String] {
        let value = valueName.map { " \\fI\($0.roff)\\fR" } ?? ""
        return [".TP", "\\fB\(("--" + name).roff)\\fR\(value)", summary.roff]
    }
}

extension StringProtocol {
    /// One line that prints as itself, so that an example can be copied from the page.
    fileprivate var roff: String {
        let escaped = String(self).unicodeScalars.map { scalar -> String in
            switch scalar {
            case "\\": return "\\e"
            case "-": return "\\-"
            case "'": return "\\(aq"
            case "\"": return "\\(dq"
            case "`": return "\\(ga"
            case "…": return "..."
            case _ where scalar.isASCII: return String(scalar)
            default:
                let digits = String(scalar.value, radix: 16, uppercase: true)
                return "\\[u\(String(repeating: "0", count: Swift.max(0, 4 - digits.count)))\(digits)]"
            }
        }.joined()
        return escaped.hasPrefix(".") ? "\\&" + escaped : escaped
    }
}
