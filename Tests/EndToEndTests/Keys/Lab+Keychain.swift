import Foundation
import Support
import TestSupport
import Testing

extension Lab {
    /// Runs pingate with a command line that is split at its spaces.
    @discardableResult
    func command(_ line: String, input: String = "", environment: [String: String] = [:]) throws -> Outcome {
        try scratch.run(
            [Project.binary.text] + line.split(separator: " ").map(String.init), input: Array(input.utf8),
            environment: environment.merging(["SOFTHSM2_CONF": scratch["softhsm2.conf"].text]) { given, _ in
                given
            })
    }

    /// The same, for a command that must succeed. Returns its output.
    @discardableResult
    func succeed(_ line: String, input: String = "", environment: [String: String] = [:]) throws -> String {
        let outcome = try command(line, input: input, environment: environment)
        guard outcome.status == 0 else { throw Problem("pingate \(line) failed: \(outcome)") }
        return outcome.output
    }

    /// Writes NAME.key, NAME.crt, and the issuers as NAME.chain.
    func write(_ issued: Issued, as name: String) throws {
        try scratch.write("\(name).key", issued.keyPEM)
        try scratch.write("\(name).crt", issued.certificate.pem)
        try scratch.write("\(name).chain", issued.issuers.map(\.pem).joined())
    }

    /// `pingate agent`, ready.
    func startAgent(environment: [String: String] = [:]) throws -> Subprocess {
        let agent = keep(
            try Subprocess([Project.binary.text, "agent"], in: scratch.path, environment: environment))
        try agent.waitWhileRunning(for: "the agent") { agent.errors.contains("agent-ready") }
        return agent
    }

    /// Has the lab's root issue a certificate for an identity's newest key, and attaches it.
    func certify(_ identity: String, subject: String) throws {
        try write(root, as: "root")
        try scratch.write("request.csr", try succeed("identity csr \(identity) --subject \(subject)"))
        try scratch.shell(
            "openssl x509 -req -in request.csr -CA root.crt -CAkey root.key -out issued.crt 2>&1")
        try succeed("identity import \(identity) issued.crt")
    }

    /// Every byte of every file beneath a folder.
    func bytes(beneath folder: String) throws -> Data {
        try scratch.shell("find \(folder) -type f").split(separator: "\n").reduce(into: Data()) {
            $0 += try scratch[String($1)].read(limit: 1 << 26)
        }
    }
}

extension Outcome {
    /// The object that `--json` printed.
    var object: [String: Any] {
        (try? JSONSerialization.jsonObject(with: Data(outputBytes))) as? [String: Any] ?? [:]
    }

    /// The exit status and the OSStatus.
    var codes: [Int] { [Int(status), object["status"] as? Int ?? 0] }
}
