import Support
import Trust

extension Rule {
    /// A setting's value, in the shape that a file gives it.
    package func json(of setting: Setting) -> JSON {
        switch setting {
        case .action: action.rawValue.json
        case .ports: (ports?.sorted().map(Int.init)).json
        case .callers: (callers?.sorted()).json
        case .anchors: anchors.json
        case .pins: (pins ?? PinSet()).json
        case .identity: identities.json
        case .minTLS: transport.minimumVersion.json
        case .forwardSecrecy: transport.requiresForwardSecrecy.json
        case .cleartext: transport.allowsCleartext.json
        case .transparency: (requirements.transparency != nil).json
        case .weakCertificates: requirements.allowsWeakCertificates.json
        case .renegotiation: transport.allowsRenegotiation.json
        case .revocation: requirements.revocation.rawValue.json
        case .crls, .intermediates: (statement(of: setting)?.value.files ?? []).json
        case .fetchIntermediates: requirements.fetchesIntermediates.json
        case .strict: requirements.isStrict.json
        case .lifetimeLimits: requirements.limitsLifetime.json
        case .upgrade: upgrades.json
        case .mode: mode.rawValue.json
        case .protocol: payload.rawValue.json
        case .http2: offersHTTP2.json
        case .via: via.json
        case .credential: credential.json
        case .connectTo: connectTo.json
        case .privateAddresses: privateAddresses.json
        }
    }
}

extension SettingValue {
    fileprivate var files: [FilePath] {
        switch self {
        case .crls(let lists): lists.map(\.file)
        case .intermediates(let pools): pools.map(\.file)
        default: []
        }
    }
}

extension PinSet {
    fileprivate var json: JSON {
        ["leaf": leaf, "ca": ca, "any": any, "expires": expires, "enforce": enforce]
    }
}

extension IdentityChoice {
    fileprivate var json: JSON {
        switch self {
        case .anonymous: .null
        case .always(let name): .string(name)
        case .byCaller(let names): .object(names.sorted { $0.key < $1.key }.map { ($0.text, .string($1)) })
        }
    }
}

extension PrivateAddresses {
    fileprivate var json: JSON {
        if case .within(let ranges) = self { ranges.json } else { .bool(self == .allowed) }
    }
}
