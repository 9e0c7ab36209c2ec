import Support

/// A name that may stand between braces in a `Template`.
package protocol TemplateVariable: Hashable, Sendable {
    init?(name: String)
    /// For the error about an unknown name.
    static var names: [String] { get }
}

/// Text with `{variables}` in it. A doubled brace stands for itself.
package struct Template<Variable: TemplateVariable>: Hashable, Sendable {
    package enum Part: Hashable, Sendable {
        case text(String)
        case variable(Variable)
    }

    package let parts: [Part]

    package var variables: [Variable] {
        parts.compactMap { if case .variable(let variable) = $0 { variable } else { nil } }
    }

    package func filled<Failure>(by value: (Variable) throws(Failure) -> [UInt8]) throws(Failure) -> [UInt8] {
        var filled: [UInt8] = []
        for part in parts {
            switch part {
            case .text(let text): filled += text.utf8
            case .variable(let variable): filled += try value(variable)
            }
        }
        return filled
    }
}

extension Template {
    private static var lengthLimit: Int { 4096 }

    init(_ written: String, at place: SourceLine) throws(Problem) {
        guard written.utf8.count <= Self.lengthLimit else {
            throw Problem("a template is up to \(Self.lengthLimit) bytes", at: place, hint: "shorten it")
        }
        var parts: [Part] = []
        var rest = written[...]
        while let first = rest.first {
            if rest.hasPrefix("{{") || rest.hasPrefix("}}") {
                parts.append(.text(String(first)))
                rest = rest.dropFirst(2)
            } else if first == "{", let end = rest.firstIndex(of: "}") {
                parts.append(.variable(try Self.variable(String(rest[..<end].dropFirst()), at: place)))
                rest = rest[end...].dropFirst()
            } else if first == "{" || first == "}" {
                throw Problem(
                    "a brace in this template has no partner", at: place,
                    hint: "write {{ or }} for a brace that stands for itself")
            } else {
                let text = rest.prefix { $0 != "{" && $0 != "}" }
                parts.append(.text(String(text)))
                rest = rest[text.endIndex...]
            }
        }
        self.parts = parts
    }

    private static func variable(_ name: String, at place: SourceLine) throws(Problem) -> Variable {
        if let variable = Variable(name: name) { return variable }
        throw Problem(
            "\(name.quoted) is not a variable of this template", at: place,
            hint: name.nearest(among: Variable.names).map { "did you mean {\($0)}?" }
                ?? "the variables are \(Variable.names.joined(separator: ", "))")
    }
}
