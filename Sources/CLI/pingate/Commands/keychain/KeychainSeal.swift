import Arguments
import Glibc
import KeyAgent
import Keychain
import Support

extension Option {
    static let recipient = Option("to", "KEY", "Another gateway's public key, from its `keychain status`")
    static let filePassphrase = Option("password-file", "FILE", "The passphrase of the sealed file")
    fileprivate static let askPassphrase = Option("ask", nil, "Seal under a passphrase that is asked for")
}

extension Invocation {
    /// Encrypts a file's key for the public key in `--to`, or else under a passphrase.
    func wrapForOthers(_ key: Secret) throws -> WrappedFileKey {
        guard let recipient = value(of: .recipient) else {
            return try WrappedFileKey(
                key, passphrase: try secret("passphrase for the file", in: .filePassphrase, isNew: true))
        }
        guard !has(.filePassphrase) else {
            throw Problem("--to and --password-file exclude each other", hint: "choose one")
        }
        return try WrappedFileKey(key, to: try Recipient(parsing: recipient))
    }

    /// Decrypts a file's key. The keychain is opened only if the key is not under a passphrase.
    func unwrap(_ key: WrappedFileKey, with keychain: () throws -> any KeychainService) throws -> Secret {
        if key.holder == .passphrase {
            return try key.unwrap(passphrase: try secret("file's passphrase", in: .filePassphrase))
        }
        // Anyone can seal to a public key, so such a file must not pass for one that a passphrase vouches for.
        guard !has(.filePassphrase) else {
            throw KeychainError(
                .authenticationFailed, "the file is not under a passphrase",
                hint: "if you expected that, leave out --password-file")
        }
        return try keychain().ask(.unwrapFileKey(key))
    }

    func refuseTerminal(as output: String?) throws(Problem) {
        guard Streams.isStandard(output), isatty(STDOUT_FILENO) == 1 else { return }
        throw Problem("the output is binary, and this is a terminal", hint: "name a file, or redirect it")
    }
}

extension Command {
    static let keychainSeal = withKeychain(
        "keychain seal", summary: "Encrypt a file of any size, for this keychain unless told otherwise",
        operands: ["[IN]", "[OUT]"],
        options: [.recipient, .filePassphrase, .askPassphrase],
        example: "pingate keychain seal ledger.csv ledger.sealed"
    ) { invocation in
        let output = invocation.operands.dropFirst().first
        try invocation.refuseTerminal(as: output)
        let isForOthers = [Option.recipient, .filePassphrase, .askPassphrase].contains(where: invocation.has)
        let wrap: (Secret) throws -> WrappedFileKey = { key in
            isForOthers ? try invocation.wrapForOthers(key) : try invocation.keychain().ask(.wrapFileKey(key))
        }
        try Streams.reading(invocation.operands.first) { read in
            try Streams.writing(output) { try SealedFile.seal(.file, wrapping: wrap, from: read, to: $0) }
        }
    }

    static let keychainOpen = withKeychain(
        "keychain open", summary: "Decrypt a sealed file", operands: ["[IN]", "[OUT]"],
        options: [.filePassphrase],
        example: "pingate keychain open ledger.sealed ledger.csv"
    ) { invocation in
        let unwrap: (WrappedFileKey) throws -> Secret = {
            try invocation.unwrap($0, with: invocation.keychain)
        }
        try Streams.reading(invocation.operands.first) { read in
            try Streams.writing(invocation.operands.dropFirst().first) {
                try SealedFile.open(.file, unwrapping: unwrap, from: read, to: $0)
            }
        }
    }
}
