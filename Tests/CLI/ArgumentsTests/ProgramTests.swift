import Arguments
import Support
import TestSupport
import Testing

struct ProgramTests {
    static let anchors = Option("anchors", "FILE", "Roots", isRepeatable: true)
    static let program = Program(
        name: "tool", summary: "A tool.",
        groups: [
            CommandGroup(
                "All",
                [
                    Command(
                        "pins test", summary: "Try", operands: ["PATH…"], options: [anchors, .json],
                        example: "tool pins test a"
                    ) { _ in .fine },
                    Command("pins hash", summary: "Hash", operands: ["FILE"], example: "tool pins hash a") {
                        _ in .fine
                    },
                    Command("serve", summary: "Run", example: "tool serve") { _ in .fine },
                    Command(
                        "run", summary: ".Wrap a \\program", operands: ["COMMAND", "[ARGUMENT…]"],
                        options: [Option("policy", "ssl|basic", "How")], example: "tool run -- df -h"
                    ) { _ in .fine },
                ])
        ], about: About(headline: "a tool", version: "1.2.3", libraries: ["libx 4"], topics: []))

    func parse(_ line: String) throws -> Program.Request {
        try Self.program.parse(line.split(separator: " ").map(String.init))
    }

    func invocation(_ words: [String]) throws -> Invocation {
        guard case .run(_, let invocation) = try Self.program.parse(words) else {
            throw Problem("help for \(words)")
        }
        return invocation
    }

    @Test func optionsMayStandAnywhere() throws {
        var random = SeededGenerator(seed: 8)
        for _ in 0..<100 {
            var parts = [["pins"], ["test"], ["a"], ["-"]]
            for option in [["--config", "serve"], ["--json"], ["--anchors=x=y"], ["--anchors", "z"]] {
                parts.insert(option, at: .random(in: 0...parts.count, using: &random))
            }
            let read = try invocation(parts.flatMap { $0 })
            #expect(read.operands == ["a", "-"])
            #expect(read.configFile == "serve")
            #expect(read.has(.json))
            #expect(read.values(of: Self.anchors).sorted() == ["x=y", "z"])
        }
    }

    @Test func nothingAfterTwoDashesIsAnOption() throws {
        #expect(try invocation(["pins", "test", "--", "--help", "--json"]).operands == ["--help", "--json"])
    }

    @Test(arguments: ["run --config c -- df -h --config x", "--config c run df -h --config x"])
    func anotherProgramKeepsItsOwnOptions(line: String) throws {
        let read = try invocation(line.split(separator: " ").map(String.init))
        #expect(read.operands == ["df", "-h", "--config", "x"])
        #expect(read.configFile == "c")
    }

    @Test(arguments: [
        ("", "words pins run serve"), ("pins ", "words hash test"), ("--config serve pi", "words pins"),
        ("pins test --j", "words --json"),
        ("pins test --json --anchors a --", "words --anchors --config --help"),
        ("pins test --anchors ", "files"), ("--config ", "files"), ("pins test a b ", "files"),
        ("pins hash ", "files"), ("pins hash a ", "words"), ("run --policy ", "words basic ssl"),
        ("run --policy=b", "words --policy=basic"), ("run -- ", "program 2"),
        ("run --policy ssl df -", "program 3"),
        ("nonsense ", "words"), ("--v", "words --version"),
    ])
    func completionFollowsTheDefinitions(typed: String, expected: String) throws {
        let words = typed.split(separator: " ", omittingEmptySubsequences: false).map(String.init)
        guard case .help(let text) = try Self.program.parse(["--complete"] + words) else {
            throw Problem(typed)
        }
        let lines = text.split(separator: "\n")
        #expect(
            (lines.prefix(1) + lines.dropFirst().map { $0.prefix { $0 != " " } }).joined(separator: " ")
                == expected)
    }

    @Test(arguments: [
        ("--version", "tool 1.2.3\nlibx 4"), ("--manual", "\n\\&.Wrap a \\eprogram"),
        ("--manual", #"\fB\-\-anchors\fR \fIFILE\fR"#), ("run --help", "tool run [OPTIONS] -- COMMAND"),
        ("", "pins hash"), ("--help", "serve"), ("pins -h", "pins test"),
        ("help serve", "Example:\n  tool serve"),
        ("pins test --nonsense --help", "--anchors FILE"),
    ])
    func helpIsThereWhereverItIsAskedFor(line: String, expected: String) throws {
        guard case .help(let text) = try parse(line) else { throw Problem("no help for \(line)") }
        #expect(text.contains(expected))
    }

    @Test(arguments: [
        ("serv", "did you mean `tool serve`?"), ("pins", "test, hash"), ("pins hsah a", "`tool pins hash`"),
        ("pins test a --jsn", "did you mean --json?"), ("pins test a --json=1", "takes no value"),
        ("serve --config", "needs a value"), ("serve --config a --config b", "twice"),
        ("pins hash", "FILE is missing"),
    ])
    func aMistakeIsExplained(line: String, expected: String) throws {
        let problem = try #require(#expect(throws: Problem.self) { try parse(line) })
        #expect("\(problem) \(problem.hint ?? "")".contains(expected))
        #expect(problem.hint != nil)
    }

    @Test(arguments: ["pins hash a hunter2", "serve --password=hunter2"])
    func whatMayBeASecretIsNotEchoed(line: String) throws {
        let problem = try #require(#expect(throws: Problem.self) { try parse(line) })
        #expect(!"\(problem) \(problem.hint ?? "")".contains("hunter2"))
    }
}
