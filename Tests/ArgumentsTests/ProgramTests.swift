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
                ])
        ])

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
            #expect(read.operands == ["a", "-"] && read.configFile == "serve" && read.has(.json))
            #expect(read.values(of: Self.anchors).sorted() == ["x=y", "z"])
        }
    }

    @Test func nothingAfterTwoDashesIsAnOption() throws {
        #expect(try invocation(["pins", "test", "--", "--help", "--json"]).operands == ["--help", "--json"])
    }

    @Test(arguments: [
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
        #expect("\(problem) \(problem.hint ?? "")".contains(expected) && problem.hint != nil)
    }

    @Test(arguments: ["pins hash a hunter2", "serve --password=hunter2"])
    func whatMayBeASecretIsNotEchoed(line: String) throws {
        let problem = try #require(#expect(throws: Problem.self) { try parse(line) })
        #expect(!"\(problem) \(problem.hint ?? "")".contains("hunter2"))
    }
}
