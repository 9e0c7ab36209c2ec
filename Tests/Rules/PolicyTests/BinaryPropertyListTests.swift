import Foundation
import Support
import TestSupport
import Testing

@testable import Policy

struct BinaryPropertyListTests {
    /// The file that Python writes for an expression. It stores an object that is used many times only once.
    private func file(of expression: String) throws -> [UInt8] {
        let scratch = try Scratch()
        let script = """
            import datetime, functools, plistlib
            plistlib.dump(\(expression), open("file", "wb"), fmt=plistlib.FMT_BINARY)
            """
        try scratch.run(["python3", "-c", script])
        return try scratch["file"].read(limit: 1 << 22)
    }

    @Test func everyKindOfValueIsRead() throws {
        let values = "['é', '$null', True, 0, 2**64 - 1, 0.5, b'x', datetime.datetime(2030, 1, 2), {}, []]"
        let root = try BinaryPropertyList.root(of: file(of: values), from: "a")
        let expected = [
            "\"é\"", "\"$null\"", "true", "a number", "a number", "a number", "data", "a date",
            "keys and values", "an empty list",
        ]
        #expect(root.items.map(\.summary) == expected)
    }

    @Test(arguments: [
        "functools.reduce(lambda inner, _: [inner], range(70), [])",
        "[['x' * 2**20] * 20] * 20",
    ])
    func aListThatIsTooDeepOrExpandsTooFarIsRefused(expression: String) throws {
        expectError(outcome(bytes: ["pins/a": try file(of: expression)]), "too intricate")
    }

    @Test func noDamageTraps() throws {
        let whole = try file(of: "{'a': {'é': [1, 2.5, b'x', 'y' * 20, True] * 4}, 'b': 2**40}")
        var generator = SeededGenerator(seed: 5)
        var refused = 0
        for _ in 0..<5000 {
            var damaged = whole
            for _ in 0..<Int.random(in: 1...3, using: &generator) {
                let index = Int.random(in: 8..<whole.count, using: &generator)
                damaged[index] = .random(in: 0 ... .max, using: &generator)
            }
            if (try? BinaryPropertyList.root(of: damaged, from: "a")) == nil { refused += 1 }
        }
        #expect(refused > 1000)
    }
}
