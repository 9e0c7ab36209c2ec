import Foundation
import Support
import TestSupport
import Testing

/// `api.bank.example` behind a gateway that holds the identity `payments`, as docs/clients.md has them.
final class Bank {
    static let host = "api.bank.example"
    static let greeting = "hello CN=payments"

    let lab: Lab
    let gateway: Gateway
    private let environment: [String: String]
    /// The ports that the recipes name, and those that stand for them.
    private let ports: [Int: UInt16]
    private let examples: [Page.Example]

    /// `recipe` is a heading. Its settings are applied, and its programs saved under the names that they give.
    init(in lab: Lab, at address: String, recipe: String = "", _ yaml: String = "") throws {
        self.lab = lab
        gateway = try lab.idleGateway()
        environment = try lab.typingEnvironment()
        ports = [3128: gateway.port, 1080: try lab.reservePort(), 6380: try lab.reservePort()]
        examples = try Page("docs/clients.md").examples.filter { $0.heading == recipe }
        for program in examples where !["sh", "yaml"].contains(program.language) {
            let name = try #require(program.text.prefix { $0 != "\n" }.split(separator: " ").last)
            try lab.scratch.write(String(name), program.text)
        }
        try gateway.importIdentity("payments", lab.root.issue("payments", as: .client))
        let rule = "hosts: {\(Self.host): {identity: payments, connect_to: \(address)}}\n"
        try gateway.configure(rule + localised(text(in: "yaml")) + yaml)
        try gateway.start()
    }

    /// Starts a shell command, or else the recipe's.
    func start(_ command: String? = nil) throws -> Subprocess {
        let script = command ?? text(in: "sh")
        try #require(!script.isEmpty, "docs/clients.md has no such recipe")
        return try Subprocess(
            ["sh", "-ec", localised(script)], in: lab.scratch.path, environment: environment)
    }

    /// The output of a command that must succeed.
    @discardableResult
    func run(_ command: String? = nil) throws -> String {
        let outcome = try start(command).wait()
        guard outcome.status == 0 else { throw Problem("\(command ?? text(in: "sh")) failed: \(outcome)") }
        return outcome.output.trimmed
    }

    private func text(in language: String) -> String {
        examples.filter { $0.language == language }.map(\.text).joined()
    }

    private func localised(_ text: String) -> String {
        text.replacing(/\b\d{4}\b/) { match in
            Int(match.output).flatMap { ports[$0] }.map(String.init) ?? String(match.output)
        }
    }
}

extension Lab {
    /// An nginx for the bank that requires a client certificate. `address` offers HTTP/2 and HTTP/1.1.
    func bankServer(_ directives: String = "") throws -> (nginx: Nginx, address: String) {
        let address = "127.0.0.1:\(try reservePort())"
        let server = try nginx(
            serving: root.server(Bank.host), clientsFrom: root, "listen \(address) ssl http2; \(directives)")
        return (server, address)
    }

    /// Starts one of Tests/Peers, and waits for it to print `ready`.
    func peer(_ script: String, _ arguments: String...) throws -> Subprocess {
        let command = [Self.systemPython, Project.root.resolving("Tests/Peers/\(script)").text] + arguments
        let process = keep(try Subprocess(command, in: scratch.path, environment: Self.peerEnvironment))
        try process.waitWhileRunning(for: "\(script) to listen") { process.output.contains("ready") }
        return process
    }
}
