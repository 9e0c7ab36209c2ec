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
        Command(name, summary: summary, operands: operands, options: options + [.json], example: example) {
            invocation in
            do throws(KeychainError) {
                KeychainSite.guardMemory()
                try failing(as: .parameter) { try run(invocation) }
                return .fine
            } catch {
                Terminal.error(error.problem)
                if invocation.has(.json) {
                    Terminal.print(json: [
                        "error": error.status.appleName, "status": error.status.rawValue,
                        "message": error.description, "hint": error.problem.hint,
                    ])
                }
                return error.status.isRefusal ? .no : .badInput
            }
        }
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
