import Support
import TestSupport

private let peers = Project.root.resolving("Tests/Peers")

/// An origin for `a.test` and `b.test`. Tests/Peers/h2_origin.py lists its paths.
final class HTTP2Origin {
    struct Event: Decodable {
        let event: String
        let path: String?
        let fields: [String]?
        let number: Int?
    }

    let address: String
    private let process: Subprocess

    init(in lab: Lab, streamLimit: Int = 100) throws {
        let port = try lab.reservePort()
        let served = try lab.root.server("a.test", "b.test")
        let arguments = ["\(port)", try lab.file(served.chainPEM + served.keyPEM), "\(streamLimit)"]
        address = "127.0.0.1:\(port)"
        process = try Subprocess(
            [Lab.systemPython, peers.resolving("h2_origin.py").text] + arguments, in: lab.scratch.path)
        lab.keep(self)
        try wait(for: "ready")
    }

    /// `h2` and `http/1.1` are connections.
    func events(_ name: String) throws -> [Event] {
        let all: [Event] = try process.output.decodedLines()
        return all.filter { $0.event == name }
    }

    @discardableResult
    func wait(for name: String, count: Int = 1) throws -> [Event] {
        try process.waitWhileRunning(for: "the origin to report \(name)") { try events(name).count >= count }
        return try events(name)
    }
}

extension Lab {
    func gateway(to origin: HTTP2Origin, _ yaml: String = "") throws -> Gateway {
        try gateway("hosts: {\"*.test\": {connect_to: \(origin.address)}}\n\(yaml)")
    }
}

extension Gateway {
    /// Starts Python with `caller`, a connection to `a.test` as Tests/Peers/h2_caller.py makes it.
    func startHTTP2(_ code: String) throws -> Subprocess {
        try Subprocess(
            [Lab.systemPython, "-Bu", "-c", "import h2_caller\ncaller = h2_caller.Caller(\(port))\n\(code)"],
            in: scratch.path,
            environment: ["PYTHONPATH": peers.text])
    }

    /// What the code printed.
    func http2(_ code: String) throws -> String {
        let outcome = try startHTTP2(code).wait()
        guard outcome.status == 0 else { throw Problem("the HTTP/2 caller failed: \(outcome)") }
        return outcome.output.trimmed
    }
}
