import Foundation
import Support
import TestSupport

/// The real binary, set up by `pingate init` in the lab's folder.
final class Gateway {
    let scratch: Scratch
    /// Of the proxy listener, on 127.0.0.1.
    let port: UInt16
    /// The running `serve`.
    private(set) var process: Subprocess?
    private let dnsPort: UInt16

    fileprivate init(in lab: Lab, initArguments: [String]) throws {
        scratch = lab.scratch
        port = try lab.reservePort()
        dnsPort = lab.dns.port
        try succeed(["init"] + initArguments)
    }

    func importIdentity(_ name: String, _ issued: Issued) throws {
        let file = try scratch.write("\(name).identity.pem", issued.chainPEM + issued.keyPEM)
        defer { unlink(file.text) }
        try succeed(["identity", "import", name, file.text])
    }

    /// Writes pingate.yaml: `yaml` first, so that its lines keep their numbers, then each of the lab's
    /// settings that it leaves out. `dns` is always the lab's, with `hosts` in the folder as its hosts file.
    func configure(_ yaml: String) throws {
        if !scratch["hosts"].exists { try scratch.write("hosts", "") }
        let usual = [
            "listen: [{proxy: \"127.0.0.1:\(port)\"}]", "defaults: {action: allow, anchors: [root.pem]}",
            "workers: 1", "probe_interval: off",
        ]
        let added = usual.filter { !("\n" + yaml).contains("\n" + $0.prefix { $0 != " " }) }
        let dns = "dns: {servers: [\"127.0.0.1:\(dnsPort)\"], hosts_file: hosts}\n"
        try scratch.write("pingate.yaml", ([yaml] + added + [dns]).joined(separator: "\n"))
    }

    /// Runs `serve`, and waits until it is ready.
    func start(environment: [String: String] = [:]) throws {
        process = try Subprocess([Project.binary.text, "serve"], in: scratch.path, environment: environment)
        try waitForLog("serving")
    }

    /// Sends SIGTERM, and waits for the end.
    @discardableResult
    func stop() throws -> Outcome? {
        process?.send(signal: SIGTERM)
        return try process?.wait()
    }

    /// Sends SIGHUP, having written `yaml` if given. Returns whether the gateway took the new rules.
    @discardableResult
    func reload(_ yaml: String? = nil) throws -> Bool {
        func results() -> [String] {
            log().compactMap { $0["event"] as? String }.filter { $0 == "reloaded" || $0 == "reload-failed" }
        }
        let earlier = results().count
        if let yaml { try configure(yaml) }
        process?.send(signal: SIGHUP)
        try process?.waitWhileRunning(for: "a reload") { results().count > earlier }
        return results().last == "reloaded"
    }

    var logText: String { process?.errors ?? "" }

    /// The lines logged so far, of one event or of all.
    func log(_ event: String? = nil) -> [[String: Any]] {
        logText.utf8.split(separator: 0x0A)
            .compactMap { try? JSONSerialization.jsonObject(with: Data($0)) as? [String: Any] }
            .filter { event == nil || $0["event"] as? String == event }
    }

    /// Of the first `proxy` or `agent`.
    func processID(of role: String) throws -> pid_t {
        guard let id = log("serving").first?["\(role)_pid"] as? pid_t else {
            throw Problem("no \(role) serves")
        }
        return id
    }

    /// Waits for that many lines of an event.
    @discardableResult
    func waitForLog(_ event: String, count: Int = 1) throws -> [[String: Any]] {
        try process?.waitWhileRunning(for: "the gateway to log \(event)") { log(event).count >= count }
        return log(event)
    }

    /// Runs a pingate command, and throws unless it exits with 0. Returns its output.
    @discardableResult
    func succeed(_ arguments: [String]) throws -> String {
        let outcome = try scratch.run([Project.binary.text] + arguments)
        guard outcome.status == 0 else { throw Problem("pingate \(arguments) failed: \(outcome)") }
        return outcome.output
    }
}

extension Lab {
    /// A serving gateway with these identities and this configuration.
    func gateway(
        identities: [String: Issued] = [:], environment: [String: String] = [:], _ yaml: String
    ) throws -> Gateway {
        let gateway = try idleGateway()
        for (name, issued) in identities { try gateway.importIdentity(name, issued) }
        try gateway.configure(yaml)
        try gateway.start(environment: environment)
        return gateway
    }

    /// A serving gateway whose one rule leads `a.test` to `origin`.
    func gateway(to origin: Origin, _ yaml: String = "") throws -> Gateway {
        try gateway("hosts: {a.test: {connect_to: \(origin.address)}}\n\(yaml)")
    }

    /// A gateway just after `pingate init`, for the test to `configure` and `start`.
    func idleGateway(initArguments: [String] = []) throws -> Gateway {
        keep(try Gateway(in: self, initArguments: initArguments))
    }
}
