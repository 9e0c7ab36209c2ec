import Foundation
import PKI
import Support
import TestSupport
import Testing

/// A request that reached an origin, for Tests/Peers/signatures.py to judge with another's library.
struct SignedRequest: Encodable {
    let scheme: String
    /// A public key in PEM, or a secret.
    let key: String
    let line: String
    let fields: [String]
    let body: String
    let coversBody: Bool
    let coversPath: Bool

    init(_ message: Message, by scheme: String, key: String, coversBody: Bool = true, coversPath: Bool = true)
    {
        self.scheme = scheme
        self.key = key
        line = message.line
        fields = message.fields
        body = message.body
        self.coversBody = coversBody
        self.coversPath = coversPath
    }
}

extension Lab {
    /// Checks that each request passes as it was sent, and fails once a part that it covers has changed.
    func expectVerified(_ requests: [SignedRequest], sourceLocation: SourceLocation = #_sourceLocation) throws
    {
        struct Objections: Decodable {
            let asSent: String
            let withOtherBody: String
            let withOtherPath: String
        }
        let outcome = try scratch.run(
            [Project.toolsPython.text, Project.root.resolving("Tests/Peers/signatures.py").text],
            input: Array(JSONEncoder().encode(requests)))
        let verdicts: [Objections] = try outcome.output.decodedLines()
        try #require(!requests.isEmpty, sourceLocation: sourceLocation)
        try #require(verdicts.count == requests.count, "\(outcome)", sourceLocation: sourceLocation)
        for (request, objections) in zip(requests, verdicts) {
            let about: Comment = "\(request.line) \(request.fields)"
            #expect(objections.asSent == "", about, sourceLocation: sourceLocation)
            #expect(
                objections.withOtherBody.isEmpty != request.coversBody, about, sourceLocation: sourceLocation)
            #expect(
                objections.withOtherPath.isEmpty != request.coversPath, about, sourceLocation: sourceLocation)
        }
    }

    func seal(_ name: String = "seal", key: KeyAlgorithm = .rsa(bits: 2048)) throws -> Issued {
        try root.issue(name, as: .client, key: key)
    }
}

extension Issued {
    var publicKeyPEM: String { PEMBlock(label: "PUBLIC KEY", der: key.publicKey.der).text }
}

extension Origin {
    /// A configuration that leads `a.test` here, and signs `/NAME` and all below it with the credential NAME.
    func yaml(signing signatures: [String: String], _ more: String = "") -> String {
        let credentials = signatures.map { "  \($0): {type: signature, \($1)}" }
        let entries = signatures.keys.map { "{paths: [\"/\($0)/**\"], credential: \($0)}" } + ["{}"]
        return """
            credentials:
            \(credentials.joined(separator: "\n"))
            hosts: {a.test: {connect_to: \(address), requests: [\(entries.joined(separator: ", "))]}}
            \(more)
            """
    }

    /// Unlike `sawNothing`, it leaves the gateway running with its pooled connections.
    func gotNoByte() throws -> Bool { try connections().allSatisfy { $0.bytesReceived == 0 } }

    func lastRequest() throws -> Message { try #require(requests().last) }
}

extension Gateway {
    /// Makes a request that must succeed, and returns it as the origin got it.
    func send(_ line: String, fields: [String] = [], body: String = "", to origin: Origin) throws -> Message {
        let answer = try call(line, fields: fields, body: body)
        try #require(answer.status == 200, "\(line): \(answer)")
        return try #require(origin.requests().last { $0.line == "\(line) HTTP/1.1" })
    }
}
