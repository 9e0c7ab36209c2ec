import Foundation
import PKI
import Support
import TestSupport

extension Lab {
    /// nginx for `a.test`, which wants a client certificate from `authority`, and answers with its serial number.
    func bank(trusting authority: Issued? = nil) throws -> Nginx {
        try nginx(
            serving: root.server("a.test"), clientsFrom: authority ?? root,
            "location = /serial { return 200 $ssl_client_serial; }")
    }

    /// A client certificate for `CN=payments` that is long past two thirds of its life.
    func dueIdentity() throws -> Issued {
        try root.issue("payments", as: .client, validity: (.now - .days(80))...(.now + .days(10)))
    }

    /// Writes the command `issue`, which has the lab's root sign its input for 30 days. `prelude` runs first.
    func writeIssuer(after prelude: String = "") throws {
        try write(root, as: "root")
        try scratch.write(
            "issue",
            script: """
                #!/bin/sh
                cd '\(scratch.path)'
                echo "$PINGATE_IDENTITY" >>asked
                \(prelude)
                openssl x509 -req -CA root.crt -CAkey root.key -days 30 -copy_extensions copy

                """)
    }

    /// How often `issue` has been run.
    var timesAsked: Int { ((try? scratch.read("asked")) ?? "").split(separator: "\n").count }

    func show(_ identity: String = "payments") throws -> Document {
        try Document(parsing: command("identity show \(identity) --json").output)
    }

    /// Each line of the trail as its action and the version, such as `import current`.
    func trail(of identity: String = "payments") throws -> [String] {
        try show(identity)["trail"].items.map { "\($0["action"]) \($0["stage"])" }
    }
}

extension Nginx {
    var paymentsRule: String { "hosts: {a.test: {connect_to: \(address), identity: payments}}\n" }
}

extension Gateway {
    func waitForAnswer(_ body: String, to path: String = "/") throws {
        try waitUntil("the answer \(body); the log is: \(logText)") {
            try curl("https://a.test\(path)").output.lowercased() == body.lowercased()
        }
    }

    /// Waits until the bank is shown the version that the keychain has as current.
    func waitForCurrentVersion(in lab: Lab) throws {
        try waitForAnswer(lab.show()["serial"].text ?? "no serial number", to: "/serial")
    }
}
