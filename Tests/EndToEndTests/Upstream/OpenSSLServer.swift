import Foundation
import Support
import TestSupport

/// `openssl s_server`, for handshakes that neither nginx nor Python will do on request.
final class OpenSSLServer {
    let address: String
    private let process: Subprocess
    private let keyboard: Int32

    init(in lab: Lab, folder: FilePath, _ options: String) throws {
        address = "127.0.0.1:\(try lab.reservePort())"
        let pipe = lab.scratch["keyboard-\(UUID())"].text
        mkfifo(pipe, 0o600)
        keyboard = open(pipe, O_RDWR | O_CLOEXEC)
        process = try Subprocess(
            ["sh", "-c", "exec stdbuf -o0 openssl s_server -accept \(address) \(options) < \(pipe)"],
            in: folder,
            environment: Lab.peerEnvironment)
        try process.waitWhileRunning(for: "s_server to listen") { process.output.contains("ACCEPT") }
        lab.keep(self)
    }

    deinit { close(keyboard) }

    var log: String { process.output + process.errors }

    /// A command letter on a line of its own, or text to send.
    func type(_ text: String) throws { try Descriptor(keyboard).write(Array(text.utf8)) }
}
