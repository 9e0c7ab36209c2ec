import Addresses
import Arguments
import PKI
import Support
import Trust

extension Command {
    static let verify = Command(
        "verify", summary: "Judge a certificate chain in a file, as the gateway would", operands: ["FILE"],
        options: VerifyOptions.all + [.json],
        example: "pingate verify chain.pem --host api.bank.example --anchors bank-root.pem"
    ) { invocation in
        let options = VerifyOptions(invocation: invocation)
        let host = try options.host()
        let purpose = try options.purpose()
        let time = try options.time()
        let evidence = try options.evidence()
        let requirements = try options.requirements()
        let result = evaluateOffline(evidence, for: host, purpose: purpose, against: requirements, at: time)
        return VerdictReport(result, host: host).print(asJSON: invocation.has(.json))
    }
}

/// The command line of `verify`, as the evaluator's inputs.
private struct VerifyOptions {
    static let host = Option("host", "HOST", "The name or address that the leaf must be valid for")
    static let anchors = Option(
        "anchors", "FILE", "Trust these certificates, or `system` (the default)", isRepeatable: true)
    static let intermediates = Option(
        "intermediates", "FILE", "Issuers missing from the chain; never trusted", isRepeatable: true)
    static let crl = Option(
        "crl", "FILE", "CRLs; each certificate below the anchor then needs one", isRepeatable: true)
    static let ocsp = Option("ocsp", "FILE", "A DER OCSP response for the leaf, as if stapled")
    static let logs = Option(
        "transparency", "FILE", "Require Certificate Transparency from this list of logs")
    static let at = Option("at", "RFC3339", "Judge at this time instead of now")
    static let policy = Option("policy", "ssl|basic", "For a TLS server (the default), or for any use")
    static let strict = Option("strict", nil, "Add the checks that private PKIs often fail")
    static let lifetime = Option("lifetime-limits", nil, "Apply Apple's limits of 825 and 398 days")
    static let weak = Option("weak-certificates", nil, "Admit RSA 1024 and SHA-1")
    static let commonName = Option(
        "common-name", nil, "Without a SAN, match the common name; not under `system`")
    static let all = [
        host, anchors, intermediates, crl, ocsp, logs, at, policy, strict, lifetime, weak, commonName,
    ]

    let invocation: Invocation

    func host() throws(Problem) -> HostName? {
        guard let text = invocation.value(of: Self.host) else { return nil }
        return try HostName(parsing: text)
    }

    func purpose() throws(Problem) -> Purpose {
        guard let text = invocation.value(of: Self.policy) else { return .ssl }
        guard let purpose = Purpose(rawValue: text.lowercased()) else {
            throw Problem("\(text.quoted) is not a policy", hint: "write --policy ssl or --policy basic")
        }
        return purpose
    }

    func time() throws(Problem) -> Timestamp {
        guard let text = invocation.value(of: Self.at) else { return .now }
        guard let time = Timestamp(rfc3339: text) ?? CalendarDay(text)?.start else {
            throw Problem(
                "\(text.quoted) is not a time", hint: "write --at 2027-06-30T12:00:00Z, or only the day")
        }
        return time
    }

    func evidence() throws -> Evidence {
        Evidence(
            chain: try certificateFile(FilePath(invocation.operands[0])).certificates(),
            stapledResponse: try files(Self.ocsp).first?.read(limit: 1 << 20))
    }

    func requirements() throws -> TrustRequirements {
        let lists = try files(Self.crl).flatMap { file in
            try RevocationList.all(in: file.read(limit: RevocationList.fileSizeLimit), from: file) {
                Terminal.warning($0.passedOver)
            }
        }
        let anchorFiles: [FilePath] = invocation.has(Self.anchors) ? files(Self.anchors) : ["system"]
        let anchors = try anchorFiles.map {
            try $0 == "system" ? SystemRoots.load() : CertificatePool(certificateFile($0))
        }
        let intermediates = try files(Self.intermediates).map { try CertificatePool(certificateFile($0)) }
        let logs = try files(Self.logs).first.map {
            try TransparencyLogs(json: $0.read(limit: 16 << 20), from: $0)
        }
        return TrustRequirements(
            anchors: anchors, intermediates: intermediates, revocation: lists.isEmpty ? .stapled : .hard,
            revocationLists: lists, transparency: logs,
            isStrict: invocation.has(Self.strict), limitsLifetime: invocation.has(Self.lifetime),
            allowsWeakCertificates: invocation.has(Self.weak),
            allowsCommonName: invocation.has(Self.commonName))
    }

    /// Warns of whatever else the file holds.
    private func certificateFile(_ path: FilePath) throws(Problem) -> KeyFile {
        let file = try KeyFile(reading: path)
        for entry in file.entriesBesidesCertificates { Terminal.warning(entry.passedOver) }
        return file
    }

    private func files(_ option: Option) -> [FilePath] { invocation.values(of: option).map { FilePath($0) } }
}
