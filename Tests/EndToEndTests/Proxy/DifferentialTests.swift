import Support
import TestSupport
import Testing

/// What curl and Python both take from an origin, they get through the gateway too. Through it, curl speaks
/// HTTP/2 and Python HTTP/1.1.
@Suite struct DifferentialTests {
    private struct Outcomes: Decodable {
        let curl: String?
        let python: String?
        let curlThroughGateway: String?
        let pythonThroughGateway: String?
    }

    private static let count = 120

    @Test func mutatedResponsesArriveAsTheyDoDirectly() async throws {
        try await Lab.run { lab in
            var generator = SeededGenerator(seed: 9112)
            let responses = (0..<Self.count).map { _ in MutatedResponse(using: &generator) }
            for (number, response) in responses.enumerated() {
                try lab.scratch.write("response-\(number)", bytes: response.bytes)
            }
            let origin = try lab.origin(
                script: """
                    with open("\(lab.scratch["response-"].text)" + target[1:], "rb") as file:
                        send(file.read().decode("latin-1"))
                    close()
                    """)
            let gateway = try lab.gateway(to: origin)
            let clients = Project.root.resolving("Tests/Peers/two_clients.py").text
            let run = try lab.scratch.run(
                [Lab.python, clients, "\(origin.port)", "\(gateway.port)", "\(Self.count)"],
                environment: Lab.peerEnvironment)
            let outcomes: [Outcomes] = try run.output.decodedLines()
            try #require(outcomes.count == Self.count, "\(run.errors)")

            // Where the two clients disagree, the framing is in doubt too.
            let compared = zip(responses, outcomes).filter { response, outcome in
                !response.isFramingInDoubt && outcome.curl != nil && outcome.curl == outcome.python
            }
            for (response, outcome) in compared {
                #expect(outcome.curlThroughGateway == outcome.curl, "\(response)")
                #expect(outcome.pythonThroughGateway == outcome.python, "\(response)")
            }
            #expect(compared.count > Self.count / 2)
        }
    }
}

/// A response with stray bytes in its reason phrase and ordinary fields, and with any line ends.
private struct MutatedResponse: CustomStringConvertible {
    private static let fields = [
        "Content-Type: text/plain", "Set-Cookie: id=7; Path=/", "X-Trace: 1, 2", "Server: bank",
    ]
    private static let strays = [
        " ", "\t", "\u{1}", "\u{B}", "\u{7F}", "\u{FF}", ":", "(", "\r", "\n", "\r\n ", "\n\t",
    ]
    private static let framings: [(field: String?, body: String)] = [
        ("Content-Length: 4", "paid"), ("Transfer-Encoding: chunked", "1\r\np\r\n3\r\naid\r\n0\r\n\r\n"),
        ("Transfer-Encoding: chunked", "4\r\npaid\r\n0\r\nX-Sum : 7\u{1}\n\n"), (nil, "paid"),
    ]

    let bytes: [UInt8]

    init(using random: inout SeededGenerator) {
        let status = Self.pick([200, 201, 402, 500, 204, 304], using: &random)
        let framing = Self.pick(Self.framings, using: &random)
        var lines = Self.fields.shuffled(using: &random).map { Self.mutated($0, using: &random) }
        if let field = framing.field {
            lines.insert(Self.latin1(field), at: .random(in: 0...lines.count, using: &random))
        }
        let statusLine = Self.latin1("HTTP/1.1 \(status) ") + Self.mutated("As it is", using: &random)
        let lineEnds = Self.pick([["\r\n"], ["\r\n"], ["\n"], ["\r\n", "\n"]], using: &random)
        var text: [UInt8] = []
        for line in [statusLine] + lines + [[]] {
            text += line
            text += Self.latin1(Self.pick(lineEnds, using: &random))
        }
        bytes = status == 204 || status == 304 ? text : text + Self.latin1(framing.body)
    }

    var description: String {
        String(String.UnicodeScalarView(bytes.map(Unicode.Scalar.init))).debugDescription
    }

    /// Whether a line begins with a CR, which may end the head, or a field that frames the body is folded.
    var isFramingInDoubt: Bool {
        let lines = bytes.split(separator: 0x0A, omittingEmptySubsequences: false)
        return zip(lines, lines.dropFirst()).contains { line, next in
            let frames = Self.framings.compactMap(\.field).contains { line.starts(with: $0.utf8) }
            return (next.first == 0x0D && next.count > 1) || (frames && [0x20, 0x09].contains(next.first))
        }
    }

    private static func mutated(_ line: String, using random: inout SeededGenerator) -> [UInt8] {
        var bytes = latin1(line)
        guard Bool.random(using: &random) else { return bytes }
        // The ends of a name and of a line are where servers go wrong most.
        let anywhere = Int.random(in: 0...bytes.count, using: &random)
        let colon = bytes.firstIndex(of: UInt8(ascii: ":")) ?? 0
        let place = pick([anywhere, anywhere, colon, bytes.count], using: &random)
        bytes.insert(contentsOf: latin1(pick(strays, using: &random)), at: place)
        return bytes
    }

    private static func pick<Choice>(_ choices: [Choice], using random: inout SeededGenerator) -> Choice {
        choices[Int.random(in: choices.indices, using: &random)]
    }

    private static func latin1(_ text: String) -> [UInt8] { text.unicodeScalars.map { UInt8($0.value) } }
}
