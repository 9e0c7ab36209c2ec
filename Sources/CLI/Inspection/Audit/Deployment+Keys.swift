import Installation
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support

extension Deployment {
    var storageChecks: [AuditCheck] {
        [
            AuditCheck(
                .storage1, "keychain-secret-apart", .high,
                "The keychain is encrypted under a secret kept apart from it"
            ) {
                try examineUnlockSecret()
            },
            AuditCheck(
                .storage1, "file-permissions", .high, "Only their owner can read secrets or change settings"
            ) {
                .flaws(
                    findings(of: .permissions, includingWarnings: false),
                    otherwise: "no key, store or setting is open to other users")
            },
            AuditCheck(
                .storage2, "no-written-secrets", .high,
                "No secret is written in the configuration or a file that it names"
            ) {
                .flaws(
                    findings(of: .secretsInConfig),
                    otherwise: "\(configuration.sources.paths.count.counting("path")) examined")
            },
            AuditCheck(.storage2, "no-key-logging", .high, "TLS session keys are not logged") {
                .flaws(findings(of: .keyLogging), otherwise: "SSLKEYLOGFILE is not set")
            },
        ]
    }

    var cryptoChecks: [AuditCheck] {
        [
            AuditCheck(.crypto1, "key-strength", .high, "The gateway's own keys are strong") {
                let signers = try keys.get().signers
                let weak = signers.filter { $0.item.algorithm?.isStrong != true }.map {
                    Problem(
                        "\($0.label) is \($0.algorithm)",
                        hint: "replace it with RSA of 2048 bits or more, P-256 or Ed25519")
                }
                return .flaws(
                    weak, otherwise: signers.map { "\($0.label) is \($0.algorithm)" }.joined(separator: "; "))
            },
            AuditCheck(.crypto1, "no-weak-certificates", .high, "Weak certificates are refused") {
                .flaws(
                    exceptions(
                        to: .weakCertificates,
                        fix: "ask the host's operator for a stronger certificate, and remove the setting"),
                    otherwise: "no host has `transport.weak_certificates`")
            },
            AuditCheck(
                .crypto2, "keys-current", .medium,
                "The CA and each identity in use exist, and outlast the next 30 days"
            ) {
                try examineKeyLifetimes()
            },
            AuditCheck(.crypto2, "separate-seals", .low, "A key that signs requests makes no handshakes") {
                let count = configuration.credentials.all.count { $0.signature?.identityName != nil }
                guard count > 0 else { return .notApplicable("no identity signs requests") }
                return .flaws(
                    configuration.sealsUsedForTLS,
                    otherwise: "no rule names the identity of \(count.counting("signature"))")
            },
        ]
    }

    var authChecks: [AuditCheck] {
        [
            AuditCheck(
                .auth1, "callers-known", .medium,
                "Callers are known, and their passwords stay off the network"
            ) {
                examineCallers()
            },
            AuditCheck(.auth1, "console-token", .medium, "The console's token cannot be guessed") {
                guard let name = configuration.monitoring.console.token else {
                    return .notApplicable(
                        "there is no token, so beyond loopback only the health checks are served")
                }
                let token = [UInt8](storedToken: try keys.get().service.secret(named: name))
                let length = String(decoding: token, as: UTF8.self).count
                let short = Problem(
                    "\(name.quoted) has under 20 characters",
                    hint: "run `openssl rand -hex 32 | pingate keychain set \(name)`")
                return .flaws(
                    length < 20 ? [short] : [], otherwise: "\(name.quoted) has 20 characters or more")
            },
            AuditCheck(
                .auth2, "keychain-locks", .low,
                "Keys that are for an unlocked keychain are locked away when idle"
            ) {
                let guarded = try keys.get().signers.filter { !$0.item.protection.survivesLock }
                guard !guarded.isEmpty else { return .notApplicable("every key is for unattended use") }
                let neverLocked = configuration.keychain.idleLock == nil ? guarded : []
                let flaws = neverLocked.map {
                    Problem(
                        "\($0.label) is \($0.item.protection), but nothing locks the keychain",
                        hint: "set `keychain.idle_lock`")
                }
                return .flaws(flaws, otherwise: "`keychain.idle_lock` is set")
            },
            AuditCheck(
                .auth3, "keys-not-exportable", .medium,
                "No private key can be read out without a second secret"
            ) {
                let exportable = try keys.get().signers.filter {
                    $0.item.isExportable && $0.item.presence == nil
                }
                let flaws = exportable.map {
                    Problem(
                        "\($0.label) can be exported by the keychain's owner",
                        hint: "import it again without --exportable")
                }
                return .flaws(flaws, otherwise: "each is not exportable, or needs presence")
            },
        ]
    }

    private func examineUnlockSecret() throws -> AuditCheck.Outcome {
        let kind = try site.unlockKind()
        guard let file = site.file(holding: kind) else {
            return .flaws([], otherwise: "it is unlocked by \(kind), as typed")
        }
        let flaw = Problem(
            "a copy of \(configuration.state) would also hold \(file), which unlocks it",
            hint: "move that file out of `state`")
        return .flaws(
            file.isWithin(configuration.state) ? [flaw] : [],
            otherwise: "it is unlocked by \(kind), from \(file)")
    }

    private func examineKeyLifetimes() throws -> AuditCheck.Outcome {
        let authorities = try keys.get().signers.filter { $0.item.itemClass == .authority }
        // During a rotation there are two CAs, and it is enough that one of them lasts.
        let longestLived = authorities.compactMap(\.chain.first).max { $0.notAfter < $1.notAfter }
        var flaws = try configuration.identityWarnings(at: .now)
        if let fault = validityFault(of: longestLived, at: .now) {
            flaws.append(Problem("the CA \(fault)", hint: "see `pingate ca --help`"))
        }
        let count = configuration.identityNames.count
        return .flaws(flaws, otherwise: "none of the CA and \(count) named identities is near its end")
    }

    private func examineCallers() -> AuditCheck.Outcome {
        let callers = configuration.callers.all
        var flaws: [Problem] = []
        if callers.contains(where: { !$0.passwords.isEmpty }) {
            for listener in configuration.listeners where listener.kind == .proxy || listener.kind == .socks {
                guard listener.tls == nil, !listener.address.ip.isLoopback else { continue }
                flaws.append(
                    Problem(
                        "passwords reach \(listener.address) in the clear", at: listener.place,
                        hint: "give the listener `tls`, or know callers by certificate"))
            }
        }
        for caller in callers
        where caller.passwords.isEmpty && caller.certificate == nil && caller.serviceAccount == nil {
            guard caller.networks.contains(where: { $0.prefixLength == 0 }) else { continue }
            flaws.append(
                Problem(
                    "anyone at all counts as the caller \(caller.name)", at: caller.place,
                    hint: "narrow its `networks`"))
        }
        if let audience = configuration.kubernetes?.audience,
            audience == configuration.kubernetes?.issuer || audience.contains("kubernetes.default.svc")
        {
            flaws.append(
                Problem(
                    "the audience \(audience.quoted) is the API server's, so callers' tokens would open that too",
                    at: SourceLine(file: configuration.file),
                    hint: "set `kubernetes.audience` to a name of the gateway's own"))
        }
        let onlyNamed = "only \(callers.count.counting("named caller")) may connect"
        return .flaws(flaws, otherwise: callers.isEmpty ? "every listener is on loopback" : onlyNamed)
    }
}

extension StoredIdentity {
    fileprivate var label: String {
        item.itemClass == .authority ? "the CA" : "the identity \(item.name.quoted)"
    }
}

extension KeyAlgorithm {
    fileprivate var isStrong: Bool {
        switch self {
        case .rsa(let bits), .rsaPSS(let bits): bits >= 2048
        case .ec(let bits): bits >= 256
        case .ed25519, .mlDSA: true
        case .other: false
        }
    }
}

extension FilePath {
    fileprivate func isWithin(_ folder: FilePath) -> Bool {
        resolved.text.hasPrefix(folder.resolved.text + "/")
    }
}
