import Arguments
import Inspection
import Policy
import Support

private enum DiffFormat: String, CaseIterable { case text, json, markdown }

extension Option {
    fileprivate static let diffFormat = Option("format", "FORMAT", "text (the default), json or markdown")
}

extension Command {
    static let diff = Command(
        "diff", summary: "Say who gains or loses what between two configurations",
        operands: ["OLD", "NEW"], options: [.diffFormat, .json],
        example: "pingate diff main/pingate.yaml pingate.yaml --format markdown"
    ) { invocation in
        let defaultFormat: DiffFormat = invocation.has(.json) ? .json : .text
        let format = try invocation.choice(.diffFormat) ?? defaultFormat
        let outcomes = try invocation.operands.map { operand in
            let path = FilePath(operand)
            let file = path.isFolder ? path.resolving("pingate.yaml") : path
            guard file.exists else {
                throw Problem(
                    "\(file) does not exist", hint: "name a pingate.yaml, or the folder that holds one")
            }
            return Configuration.readInOwnFolder(file)
        }
        outcomes.flatMap(\.errors).distinct.forEach(Terminal.error)
        guard let old = outcomes[0].configuration, let new = outcomes[1].configuration else {
            return .badInput
        }
        let difference = try ConfigurationDiff(from: old, to: new)
        switch format {
        case .text: Terminal.print(difference.text)
        case .json: Terminal.print(json: difference.json)
        case .markdown: Terminal.print(difference.markdown)
        }
        return difference.changes.isEmpty ? .fine : .no
    }
}
