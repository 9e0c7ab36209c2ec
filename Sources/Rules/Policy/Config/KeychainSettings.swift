import Support

/// How the keychain is unlocked and who may use it. The files named here are never read while loading.
package struct KeychainSettings: Hashable, Sendable {
    private enum Key: String, CaseIterable {
        case create
        case keyFile = "key_file"
        case passphraseFile = "passphrase_file"
        case token
        case tokenPaths = "token_paths"
        case pinFile = "pin_file"
        case deviceSecretFile = "device_secret_file"
        case idleLock = "idle_lock"
        case agentSocket = "agent_socket"
        case refuseUnsafeHost = "refuse_unsafe_host"
        case accessGroups = "access_groups"
    }

    /// Whether `serve` makes the keychain if there is none.
    package var isCreatedByServe = false
    package var keyFile: FilePath?
    package var passphraseFile: FilePath?
    /// A PKCS#11 URI.
    package var token: String?
    /// The files, folders and devices that the token's driver needs inside the agent's sandbox.
    package var tokenPaths: [FilePath] = []
    package var pinFile: FilePath?
    package var deviceSecretFile: FilePath?
    package var idleLock: Duration?
    /// The socket of an agent that runs by itself. Nil when `serve` starts the agent.
    package var agentSocket: FilePath?
    package var refuseUnsafeHost = false
    /// The Unix users in each group.
    package var accessGroups: [String: [String]] = [:]
    /// The top-level `database`, in which a fleet shares the keychain and the journal.
    package var database: DatabaseSettings?

    package init() {}

    init(_ section: Node) throws(Problem) {
        for field in try section.fields(like: "keychain: {key_file: keychain.key}") {
            let value = field.value
            switch try field.name(among: Key.self, in: "`keychain`") {
            case .create: isCreatedByServe = try value.boolean()
            case .keyFile: keyFile = try value.path()
            case .passphraseFile: passphraseFile = try value.path()
            case .token: token = try Self.tokenURI(value)
            case .tokenPaths: tokenPaths = try value.items.map { item throws(Problem) in try item.path() }
            case .pinFile: pinFile = try value.path()
            case .deviceSecretFile: deviceSecretFile = try value.path()
            case .idleLock: idleLock = value.booleanIfAny == false ? nil : try value.duration()
            case .agentSocket: agentSocket = try value.path()
            case .refuseUnsafeHost: refuseUnsafeHost = try value.boolean()
            case .accessGroups:
                for group in try value.fields(like: "access_groups: {payments: [billing]}") {
                    accessGroups[group.key] = try group.value.items.map { user throws(Problem) in
                        try user.string("a Unix user")
                    }
                }
            }
        }
        guard !isCreatedByServe || agentSocket == nil else {
            throw Problem(
                "`serve` cannot create the keychain of a key agent that runs by itself", at: section.place,
                hint: "remove `create`, and run `pingate init` as the agent's user")
        }
    }

    /// The error does not repeat the text, which could hold a PIN.
    private static func tokenURI(_ node: Node) throws(Problem) -> String {
        let uri = node.text?.trimmed ?? ""
        guard uri.lowercased().hasPrefix("pkcs11:"), !uri.lowercased().contains("pin-value=") else {
            throw Problem(
                "`token` must be a PKCS#11 URI without a PIN in it", at: node.place,
                hint: "write it like \"pkcs11:token=pingate\", and put the PIN in `pin_file`")
        }
        return uri
    }
}
