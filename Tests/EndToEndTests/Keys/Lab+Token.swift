import Foundation
import Support
import TestSupport

extension Lab {
    static let softHSM = ["/usr/lib/softhsm/libsofthsm2.so", "/usr/lib64/pkcs11/libsofthsm2.so"].first {
        FilePath($0).exists
    }

    /// Makes the SoftHSM token `bank`, and the files `pin` and `wrong`. Returns the environment in which the
    /// token is found.
    @discardableResult
    func makeToken(mechanisms: String = "ALL", pin: String = "123456") throws -> [String: String] {
        try scratch.write(
            "softhsm2.conf", "directories.tokendir = \(scratch["tokens"])\nslots.mechanisms = \(mechanisms)\n"
        )
        try scratch.write("pin", pin + "\n")
        try scratch.write("wrong", "654321\n")
        try scratch.shell(
            "mkdir tokens; SOFTHSM2_CONF=softhsm2.conf softhsm2-util --init-token --free --label bank --pin \(pin) --so-pin 12345678"
        )
        return ["SOFTHSM2_CONF": scratch["softhsm2.conf"].text]
    }

    func changeTokenPIN(from old: String, to new: String) throws {
        try scratch.shell(
            "SOFTHSM2_CONF=softhsm2.conf pkcs11-tool --module \(Self.softHSM ?? "") --token-label bank --login --pin \(old) --change-pin --new-pin \(new)"
        )
    }
}

/// p11-kit's daemon, which serves the lab's token on a Unix socket.
final class TokenDaemon {
    /// The driver that talks to it.
    static let driver = (try? Scratch().shell("ls /usr/lib/*/pkcs11/p11-kit-client.so").trimmed)

    private let scratch: Scratch
    private var process: Subprocess?

    init(in lab: Lab) throws {
        scratch = lab.scratch
        try lab.makeToken()
        try start()
    }

    var uri: String { "pkcs11:token=bank?module-path=\(Self.driver ?? "")" }
    var environment: [String: String] { ["P11_KIT_SERVER_ADDRESS": "unix:path=\(scratch["token.sock"])"] }

    func start() throws {
        let socket = scratch["token.sock"]
        unlink(socket.text)
        let command = ["p11-kit", "server", "--foreground", "--name", socket.text]
        process = try Subprocess(
            command + ["--provider", Lab.softHSM ?? "", "pkcs11:token=bank"], in: scratch.path,
            environment: ["SOFTHSM2_CONF": scratch["softhsm2.conf"].text])
        try process?.waitWhileRunning(for: "the token's daemon") { socket.exists }
    }

    func stop() { process = nil }

    /// Signals the daemon, and its process for each connection.
    func send(signal: Int32) { if let process { kill(-process.id, signal) } }
}
