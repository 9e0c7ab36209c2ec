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
