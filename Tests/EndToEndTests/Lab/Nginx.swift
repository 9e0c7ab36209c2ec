import Foundation
import Support
import TestSupport

/// An nginx origin. It answers `hello CLIENT`, with the subject of the client's certificate.
final class Nginx {
    struct Request: Decodable {
        let line: String
        let status: Int
        /// Such as `CN=payments`; empty without a certificate.
        let client: String
        let serverName: String
        /// Such as `TLSv1.3`.
        let version: String
        let suite: String
        /// The same for requests that shared a connection.
        let connection: Int
    }

    let port: UInt16
    private let folder: Scratch
    private let process: Subprocess

    /// For `connect_to`.
    var address: String { "127.0.0.1:\(port)" }

    fileprivate init(
        port: UInt16, served: Issued, clientsFrom authority: Issued?, versions: [String], directives: String
    ) throws {
        self.port = port
        folder = try Scratch()
        try folder.write("server.pem", served.chainPEM + served.keyPEM)
        try folder.write("clients.pem", authority?.certificate.pem ?? "")
        let demand = "ssl_verify_client on; ssl_verify_depth 4; ssl_client_certificate clients.pem;"
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map { "\($0)_temp_path tmp;" }
        try folder.write(
            "nginx.conf",
            """
            daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {}
            http {
                \(temporary.joined(separator: " "))
                log_format seen escape=json '{"line":"$request","status":$status,"client":"$ssl_client_s_dn",'
                    '"serverName":"$ssl_server_name","version":"$ssl_protocol","suite":"$ssl_cipher",'
                    '"connection":$connection}';
                access_log requests.log seen;
                ssl_protocols \(versions.map { "TLSv\($0)" }.joined(separator: " "));
                server {
                    listen 127.0.0.1:\(port) ssl;
                    ssl_certificate server.pem; ssl_certificate_key server.pem;
                    \(authority == nil ? "" : demand)
                    \(directives)
                    location / { return 200 "hello $ssl_client_s_dn"; }
                }
            }
            """)
        // Only root has /usr/sbin on the path.
        let program = FilePath("/usr/sbin/nginx").exists ? "/usr/sbin/nginx" : "nginx"
        process = try Subprocess(
            [program, "-p", folder.path.text, "-c", "nginx.conf"], in: folder.path,
            environment: Lab.peerEnvironment)
        try process.waitWhileRunning(for: "nginx to listen") { (try? Wire(port: port)) != nil }
    }

    func send(signal: Int32) { process.send(signal: signal) }

    /// Every request answered so far.
    func requests() throws -> [Request] {
        // nginx has one thread, so by the time it closes this connection it has logged the earlier ones.
        let marker = try Wire(port: port)
        marker.finishSending()
        _ = try marker.readToEnd()
        return try folder.read("requests.log").decodedLines()
    }
}

extension Lab {
    /// With `clientsFrom`, it requires a client certificate from that CA. `directives` join its `server` block.
    func nginx(
        serving served: Issued, clientsFrom authority: Issued? = nil, versions: [String] = ["1.2", "1.3"],
        _ directives: String = ""
    ) throws
        -> Nginx
    {
        keep(
            try Nginx(
                port: reservePort(), served: served, clientsFrom: authority, versions: versions,
                directives: directives))
    }
}
