import Arguments
import Installation
import KeyAgent
import Keychain
import Support

extension Command {
    /// A command whose keychain errors carry their OSStatus in `--json`, and set the exit status by type.
    static func withKeychain(
        _ name: String, summary: String, operands: [String] = [], options: [Option] = [], example: String,
        run: @escaping @Sendable (Invocation) throws -> Void
    ) -> Command {
        answeringWithKeychain(name, summary: summary, operands: operands, options: options, example: example)
        {
            try run($0)
            return .fine
        }
    }

    /// The same, for a command that chooses its own exit status when it throws nothing.
    static func answeringWithKeychain(
        _ name: String, summary: String, operands: [String] = [], options: [Option] = [], example: String,
        run: @escaping @Sendable (Invocation) throws -> ExitStatus
    ) -> Command {
        Command(name, summary: summary, operands: operands, options: options + [.json], example: example) {
            invocation in
            do throws(KeychainError) {
                KeychainSite.guardMemory()
                return try failing(as: .parameter) { try run(invocation) }
            } catch {
                return invocation.report(error)
            }
        }
    }
}

extension Invocation {
    /// Prints the error, with `details` added to its JSON, and returns the exit status that it calls for.
    @discardableResult
    func report(_ error: KeychainError, adding details: JSON = [:]) -> ExitStatus {
        Terminal.error(error.problem)
        let json: JSON = [
            "error": error.status.appleName, "status": error.status.rawValue, "message": error.description,
            "hint": error.problem.hint,
        ]
        if has(.json) { Terminal.print(json: json.adding(details)) }
        return error.status.isRefusal ? .no : .badInput
    }
}

extension KeychainError.Status {
    /// Whether the keychain understood the request and said no, as opposed to bad input or a failure.
    fileprivate var isRefusal: Bool {
        [
            .itemNotFound, .duplicateItem, .authenticationFailed, .locked, .presenceRequired, .notExportable,
            .missingEntitlement, .damaged,
        ].contains(self)
    }
}
