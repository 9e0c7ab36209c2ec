import Support
import TestSupport

extension Lab {
    /// A serving gateway with one more listener, and these keychain items.
    func gateway(
        identities: [String: Issued] = [:], secrets: [String: String] = [:], listening listener: String,
        _ yaml: String
    ) throws -> Gateway {
        let gateway = try idleGateway()
        for (name, issued) in identities { try gateway.importIdentity(name, issued) }
        for (name, value) in secrets {
            try scratch.pingate("keychain", "set", name, input: Array(value.utf8))
        }
        try gateway.configure("\(yaml)\nlisten: [{proxy: \"127.0.0.1:\(gateway.port)\"}, \(listener)]")
        try gateway.start()
        return gateway
    }
}

extension Gateway {
    /// The answer to a CONNECT with `USER:PASSWORD`.
    func connect(_ target: String = "a.test:443", as login: String, on wire: Wire? = nil) throws -> Message {
        let wire = try wire ?? self.wire()
        try wire.send(
            "CONNECT \(target) HTTP/1.1\r\nProxy-Authorization: Basic \(Array(login.utf8).base64)\r\n\r\n")
        let head = try wire.head()
        return head.status == 200 ? head : try wire.withBody(head)
    }
}
