import Foundation
import Support
import TestSupport
import Testing

/// Follows a page of the manual as a reader would, one section at a time and word for word.
///
/// Each line of an `sh` block must succeed. In a `console` block a line after `$` is typed, and the lines below it
/// must be among what it prints, in order, with `…` for anything. A block that begins `# NAME` is saved as that
/// file. The reader adds only what the lab needs to pingate.yaml: a free port, and the way to the origin.
final class Reader {
    /// The violation's id that the manual shows.
    private static let exampleID = "01a4f0c2d9e37be19c5a40d6f218"

    private let lab: Lab
    private let page: Page
    private let environment: [String: String]
    private let proxyPort: UInt16
    private var folder: FilePath
    /// The running `pingate serve`.
    private(set) var gateway: Subprocess?
    /// Where every host is reached.
    let originPort: UInt16

    init(of page: String, in lab: Lab) throws {
        self.lab = lab
        self.page = try Page(page)
        environment = try lab.typingEnvironment().merging(["COLUMNS": "100"]) { $1 }
        proxyPort = try lab.reservePort()
        originPort = try lab.reservePort()
        folder = lab.scratch.path
    }

    /// The gateway's URL as a proxy.
    var proxy: String { "http://127.0.0.1:\(proxyPort)" }

    func follow(_ heading: String) throws {
        let examples = page.examples.filter { $0.heading == heading }
        try #require(!examples.isEmpty, "the page has no steps under \(heading)")
        for example in examples {
            switch example.language {
            case "sh": for line in example.text.split(separator: "\n") { try succeed(String(line)) }
            case "console": try replay(example.text)
            default:
                let name = try #require(example.text.firstMatch(of: /^# (\S+)/)).1
                try write(String(name), example.text)
            }
        }
    }

    func write(_ name: String, _ text: String) throws {
        let file = folder.resolving(name)
        try file.folder.createFolder()
        try file.replace(with: Array((name == "pingate.yaml" ? localised(text) : text).utf8))
    }

    func read(_ name: String) throws -> String {
        String(savedText: try folder.resolving(name).read(limit: 1 << 20))
    }

    /// Returns what the command printed.
    @discardableResult
    func succeed(_ command: String) throws -> String {
        guard !command.hasPrefix("pingate serve &") else {
            let process = lab.keep(
                try Subprocess(["pingate", "serve"], in: folder, environment: environment))
            try process.waitWhileRunning(for: "the gateway to serve") {
                process.errors.contains("\"serving\"")
            }
            gateway = process
            return ""
        }
        let outcome = try type(command)
        guard outcome.status == 0 else { throw Problem("\(command) failed: \(outcome)") }
        return outcome.output
    }

    /// Any question is answered with yes.
    func type(_ command: String) throws -> Outcome {
        var typed = command
        if command.contains(Self.exampleID) {
            let newest: [Gateway.Record] = try succeed("pingate violations --limit 1 --json").decodedLines()
            typed = command.replacing(Self.exampleID, with: try #require(newest.first).id)
        }
        let script = "trap 'pwd > \"$HOME/folder\"' EXIT\n\(typed)"
        let outcome = try Subprocess(
            ["sh", "-ec", script], in: folder, input: Array("y\n".utf8), environment: environment
        )
        .wait()
        folder = FilePath(try lab.scratch.read("folder").trimmed)
        if command == "pingate init" { try write("pingate.yaml", read("pingate.yaml")) }
        return outcome
    }

    /// Waits until the running gateway has taken up the files by itself, that many times in all.
    func awaitReloads(_ count: Int) throws {
        let gateway = try #require(gateway)
        try gateway.waitWhileRunning(for: "a reload") {
            gateway.errors.ranges(of: "\"reloaded\"").count >= count
        }
    }

    /// Waits until a command prints these words, as the journal is written a moment after the request.
    func awaitOutput(_ words: String, from command: String) throws {
        try waitUntil("\(command) to print \(words)") { try type(command).output.contains(words) }
    }

    private func replay(_ transcript: String) throws {
        for exchange in ("\n" + transcript).components(separatedBy: "\n$ ").dropFirst() {
            let lines = exchange.split(separator: "\n").map(String.init)
            let printed = try type("exec 2>&1; " + lines[0]).output
            var rest = printed[...]
            let shown = lines.dropFirst().map { $0.replacing(Self.exampleID, with: "…") }
            for piece in shown.flatMap({ $0.split(separator: "…") }).map(\.trimmed) where !piece.isEmpty {
                let found = try #require(
                    rest.firstRange(of: piece), "\(lines[0]) did not print \(piece):\n\(printed)")
                rest = rest[found.upperBound...]
            }
        }
    }

    private func localised(_ yaml: String) -> String {
        guard !yaml.contains("\(proxyPort)") else { return yaml }
        let route = "connect_to: \"127.0.0.1:\(originPort)\""
        let routed = yaml.replacing("defaults:\n", with: "defaults:\n  \(route)\n")
            .replacing("defaults: {", with: "defaults: {\(route), ")
        let listener = routed.contains("\nlisten:") ? "" : "listen: [{proxy: \"127.0.0.1:3128\"}]\n"
        let lines = "workers: 1\ndns: {servers: [\"127.0.0.1:\(lab.dns.port)\"]}\n"
        return (routed + listener + lines).replacing(":3128", with: ":\(proxyPort)")
    }
}
