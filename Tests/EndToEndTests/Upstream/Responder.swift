import Support
import TestSupport

/// A CA made by the `openssl` command, and a web server for its OCSP answers, CRLs and certificates.
final class Responder {
    let root: OpenSSLAuthority
    let issuer: OpenSSLAuthority
    let url: String
    private let process: Subprocess

    init(in lab: Lab) throws {
        let port = try lab.reservePort()
        root = try OpenSSLAuthority.root("top")
        url = "http://127.0.0.1:\(port)"
        issuer = try root.intermediate("issuer", "crlDistributionPoints=URI:\(url)/top.crl")
        _ = try root.revocationList()
        try lab.scratch.write("top.pem", root.certificate.pem)
        process = try Subprocess(
            [Lab.python, "-S", Project.root.resolving("Tests/Peers/responder.py").text, String(port)],
            in: root.scratch.path, environment: Lab.peerEnvironment)
        try process.waitWhileRunning(for: "the responder to listen") { process.output.contains("ready") }
    }

    /// Such as `POST /issuer`.
    var requests: [String] { process.output.split(separator: "\n").dropFirst().map(String.init) }

    /// Leaves a good response in `issuer.ocsp`, briefer than the `openssl` command can make. Returns its end.
    func vouch(for leaf: OpenSSLAuthority, forSeconds seconds: Int) throws -> Timestamp {
        try leaf.scratch.write(
            "vouch.py",
            """
            from datetime import datetime, timedelta, timezone
            from pathlib import Path
            from cryptography.hazmat.primitives import hashes, serialization
            from cryptography.x509 import load_pem_x509_certificate, ocsp
            leaf, issuer = (load_pem_x509_certificate(Path(f"{n}.pem").read_bytes()) for n in ("\(leaf.name)", "issuer"))
            key = serialization.load_pem_private_key(Path("issuer.key").read_bytes(), None)
            now = datetime.now(timezone.utc)
            response = ocsp.OCSPResponseBuilder().add_response(
                leaf, issuer, hashes.SHA1(), ocsp.OCSPCertStatus.GOOD, now, now + timedelta(seconds=\(seconds)), None, None
            ).responder_id(ocsp.OCSPResponderEncoding.HASH, issuer).sign(key, hashes.SHA256())
            Path("issuer.ocsp").write_bytes(response.public_bytes(serialization.Encoding.DER))
            """)
        try leaf.scratch.shell("'\(Project.root.resolving(".tools/bin/python"))' vouch.py")
        return .now + .seconds(seconds)
    }

    func origin(in lab: Lab, serving leaf: OpenSSLAuthority, sendsIssuer: Bool = true) throws -> Origin {
        var tls = Origin.TLS(serving: lab.root, clientsFrom: lab.root)
        tls.identity =
            leaf.certificate.pem + (sendsIssuer ? issuer.certificate.pem : "")
            + (try leaf.scratch.read("\(leaf.name).key"))
        return try lab.origin(tls)
    }

    /// Everything is denied but `a.test`, so the gateway's fetches pass only by their exemption.
    func gateway(in lab: Lab, to address: String, _ settings: String, mayFetch: Bool = true) throws -> Gateway
    {
        try lab.gateway(
            identities: ["payments": lab.root.issue("payments", as: .client)],
            """
            workers: 2
            defaults: {action: deny, anchors: [top.pem], identity: payments}
            hosts:
              a.test: {action: allow, connect_to: \(address), \(settings)}
              127.0.0.1: {private: \(mayFetch)}
            """)
    }
}
