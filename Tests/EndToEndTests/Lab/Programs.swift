import Foundation
import Support
import TestSupport

extension Lab {
    /// Keeps origins and clients from whatever this machine's openssl.cnf allows or forbids.
    static let peerEnvironment = ["OPENSSL_CONF": "/dev/null"]

    /// Python 3.13 if pyenv has it, for its strict defaults; otherwise the one on the path.
    static let python: String = {
        let search = """
            for python in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.13*/bin/python3 python3; do
                "$python" -c 'import ssl, sys; print(sys.executable)' && break
            done
            """
        return (try? Scratch().shell(search).trimmed) ?? "python3"
    }()
}

extension Subprocess {
    /// Like `waitUntil`, but gives up as soon as the process ends, with what it said.
    func waitWhileRunning(for what: String, _ holds: () throws -> Bool) throws {
        try waitUntil("\(what); it said: \(errors)") {
            let wasRunning = isRunning
            if try holds() { return true }
            guard wasRunning else { throw Problem("while waiting for \(what), the process ended: \(errors)") }
            return false
        }
    }
}

extension String {
    /// JSON Lines, with `snake_case` names.
    func decodedLines<Line: Decodable>() throws -> [Line] {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        return try split(separator: "\n").map { try decoder.decode(Line.self, from: Data($0.utf8)) }
    }
}
