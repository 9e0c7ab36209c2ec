import Support

extension Terminal {
    /// One line of CSV (RFC 4180) that is safe to open in a spreadsheet.
    static func print(csv cells: [String]) {
        let fields = cells.map { $0.printable.withFormulasEscaped.asCSVField }
        Descriptor.standardOutput.writeLine(fields.joined(separator: ",") + "\r")
    }

    /// One line of CSV, of the members of a JSON object that `columns` names.
    static func print(csv object: JSON, columns: [String]) {
        let members = object.members
        print(csv: columns.map { column in members.first { $0.name == column }?.value.cell ?? "" })
    }
}

extension String {
    /// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. Some locales
    /// split a line at semicolons, so a cell may also begin after one.
    fileprivate var withFormulasEscaped: String {
        var escaped = ""
        var isAtCellStart = true
        for scalar in unicodeScalars {
            if isAtCellStart, "=+-@＝＋－＠".unicodeScalars.contains(scalar) { escaped += "'" }
            escaped.unicodeScalars.append(scalar)
            let isSkippedBySpreadsheets = scalar.properties.isWhitespace || scalar == "\""
            isAtCellStart = scalar == ";" || (isAtCellStart && isSkippedBySpreadsheets)
        }
        return escaped
    }

    /// It goes by scalars, since a combining mark would hide a quote or a comma from a search by characters.
    fileprivate var asCSVField: String {
        guard unicodeScalars.contains(where: ",;\" ".unicodeScalars.contains) else { return self }
        let doubled = unicodeScalars.map { $0 == "\"" ? "\"\"" : String($0) }.joined()
        return "\"\(doubled)\""
    }
}

extension JSON {
    fileprivate var cell: String {
        switch self {
        case .null: ""
        case .string(let text): text
        case .array(let items): items.map(\.cell).joined(separator: " ")
        default: text
        }
    }
}
