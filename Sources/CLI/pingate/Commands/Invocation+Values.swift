import Arguments
import Installation
import Keychain
import Support

/// The kinds of value that many commands' options take.
extension Invocation {
    /// `-` is standard input.
    func file(_ option: Option) -> FilePath? { value(of: option).map(FilePath.orStandardInput) }

    func choice<Value: CaseIterable & RawRepresentable<String>>(_ option: Option) throws(Problem) -> Value? {
        guard let text = value(of: option) else { return nil }
        guard let value = Value(rawValue: text) else {
            throw Problem(
                "--\(option.name) cannot be \(text.quoted)",
                hint: "choose from: \(Value.allCases.map(\.rawValue).joined(separator: ", "))")
        }
        return value
    }

    /// The secret in the file that `option` names, or else as typed at a prompt that calls it `what`.
    func secret(_ what: String, in option: Option, isNew: Bool = false) throws(Problem) -> Secret {
        try Prompt.secret(what, in: file(option), hint: "give --\(option.name) FILE", isNew: isNew)
    }
}

extension FilePath {
    static func orStandardInput(_ text: String) -> FilePath { FilePath(text == "-" ? "/dev/stdin" : text) }
}
