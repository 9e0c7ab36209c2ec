import Foundation
import Support
import TestSupport

/// An origin that does what a few lines of Python say, and remembers all that reached it.
/// Tests/Peers/origin.py describes what a script can use.
final class Origin {
    /// How the origin does TLS.
    struct TLS: Encodable {
        /// The certificates to serve and the key, as PEM.
        var identity: String
        /// From `1.0` to `1.3`.
        var lowest = "1.2"
        var highest = "1.3"
        /// An OpenSSL cipher list, for TLS 1.2 and earlier.
        var suites = "DEFAULT"
        /// With this CA's certificate, as PEM, it asks for a client certificate and verifies any it gets.
        var clientAuthority: String?
        var requiresClient = true
        /// What it chooses from by ALPN, the preferred first.
        var protocols: [String] = []

        init(serving served: Issued, clientsFrom authority: Issued? = nil) {
            identity = served.chainPEM + served.keyPEM
            clientAuthority = authority?.certificate.pem
        }

        func only(_ version: String, suites: String = "DEFAULT") -> TLS {
            var limited = self
            limited.lowest = version
            limited.highest = version
            limited.suites = suites
            return limited
        }
    }

    struct Connection: Decodable {
        /// Such as `TLSv1.3`; nil unless a handshake was completed.
        let version: String?
        let suite: String?
        let serverName: String?
        /// The IP address that it came from.
        let source: String
        /// What was agreed by ALPN.
        let chosenProtocol: String?
        /// Whether a client certificate arrived, even in a handshake that then failed.
        let sawCertificate: Bool
        /// The common name of a client certificate that was accepted.
        let client: String?
        /// Not counting the handshake.
        let bytesReceived: Int
        let requests: [Message]
        let isOpen: Bool
    }

    private struct Settings: Encodable {
        let host: String
        let port: UInt16
        let controlPort: UInt16
        let tls: TLS?
        let script: String
    }

    private struct Report: Decodable {
        let connections: [Connection]
        let notes: [String: Int]
    }

    private let settings: Settings
    private let folder: Scratch
    private let process: Subprocess

    var port: UInt16 { settings.port }
    /// For `connect_to`, quoted where YAML needs it.
    var address: String {
        settings.host.contains(":") ? "\"[\(settings.host)]:\(port)\"" : "\(settings.host):\(port)"
    }
    var errors: String { process.errors }

    fileprivate init(in lab: Lab, host: String, port: UInt16?, tls: TLS?, script: String) throws {
        settings = try Settings(
            host: Lab.loopback(host).description, port: port ?? lab.reservePort(),
            controlPort: lab.reservePort(),
            tls: tls, script: script)
        folder = try Scratch()
        process = try Subprocess(
            [Lab.python, "-S", Project.root.resolving("Tests/Peers/origin.py").text], in: folder.path,
            input: Array(JSONEncoder().encode(settings)), environment: Lab.peerEnvironment)
        try process.waitWhileRunning(for: "the origin to listen") { process.output.contains("ready") }
    }

    func connections() throws -> [Connection] { try report().connections }
    func requests() throws -> [Message] { try connections().flatMap(\.requests) }

    /// Waits for its connections to end, then says whether no byte and no client certificate came.
    func sawNothing() throws -> Bool {
        try waitUntil("the origin's connections to end") { try !connections().contains(where: \.isOpen) }
        return try connections().allSatisfy { !$0.sawCertificate && $0.bytesReceived == 0 }
    }

    /// Stops its process. The kernel goes on accepting connections.
    func freeze() throws { try suspend(process.id) }
    func thaw() { process.send(signal: SIGCONT) }

    func kill() throws {
        process.send(signal: SIGKILL)
        try process.wait()
    }

    /// Lets the script past `wait(name)`.
    func release(_ name: String) throws { try folder.write("released-\(name)", "") }

    /// Waits for the script to call `note(name, number)`.
    @discardableResult
    func note(_ name: String) throws -> Int {
        try process.waitWhileRunning(for: "the origin to note \(name)") { try report().notes[name] != nil }
        return try report().notes[name] ?? 0
    }

    private func report() throws -> Report {
        try JSONDecoder().decode(Report.self, from: Data(Wire(port: settings.controlPort).readToEnd().utf8))
    }
}

extension Lab {
    /// With `tls` nil it speaks plain HTTP. The script runs once for each request, when its head has come.
    func origin(
        _ tls: Origin.TLS?, on host: String = "127.0.0.1", port: UInt16? = nil,
        script: String = "respond(body() or 'ok')"
    ) throws -> Origin {
        keep(try Origin(in: self, host: host, port: port, tls: tls, script: script))
    }

    /// A well-configured origin for `a.test`.
    func origin(script: String = "respond(body() or 'ok')") throws -> Origin {
        try origin(.init(serving: root.server("a.test")), script: script)
    }
}
