import Foundation
import PKI
import Support
import TestSupport
import Testing

struct ExampleTests {
    /// Every `yaml` block of the manual, but for one whose first line names another program's `.yml` file.
    private static func manualExamples() throws -> [(place: String, text: String)] {
        try (Project.manualPages() + ["README.md"]).flatMap { page in
            try Page(page).examples.filter { $0.language == "yaml" && !$0.text.starts(with: /# \S+\.yml\b/) }
                .map { ("\(page):\($0.line)", $0.text) }
        }
    }

    @Test func everyExampleInTheManualPassesCheck() async throws {
        try await Lab.run { lab in
            let examples = try Self.manualExamples()
            #expect(examples.count >= 4)
            for (place, text) in examples {
                let folder = try Scratch()
                for name in Set(text.matches(of: /[\w.\/-]+\.(?:pem|crt)/).map(\.output))
                where !name.hasPrefix("/") {
                    try folder.write(String(name), Issued.root("Example").certificate.pem)
                }
                for name in ["pins", "teams"] { try folder[name].createFolder() }
                let whole = text.replacing(/sha256\/[\w+\/]*…=?/) { _ in
                    "sha256/" + Data((0..<32).map { _ in UInt8.random(in: 0 ... .max) }).base64EncodedString()
                }
                try folder.write("pingate.yaml", whole)
                let outcome = try folder.pingate("check")
                #expect(outcome.status == 0, "\(place): \(outcome)")
            }
        }
    }

    @Test func theReadmeLinksEveryPage() throws {
        let readme = try Project.text(of: "README.md")
        #expect(try Project.manualPages().filter { !readme.contains("](\($0))") } == [])
    }

    @Test func everyLinkBetweenPagesLeadsToAPageAndAHeading() throws {
        func anchor(ofHeading line: Substring) -> String {
            let words = line.drop { $0 == "#" }.trimmed.lowercased().replacing(" ", with: "-")
            return words.filter { $0.isLetter || $0.isNumber || "-_".contains($0) }
        }
        for page in try Project.manualPages() + ["README.md"] {
            let file = Project.root.resolving(page)
            for link in try Project.text(of: page).matches(of: /\]\(((?:[\w.\/-]+\.md)?)(?:#([\w-]+))?\)/) {
                let target = link.1.isEmpty ? file : file.folder.resolving(String(link.1))
                #expect(target.exists, "\(page): \(link.0)")
                guard let wanted = link.2, target.exists else { continue }
                let lines = String(savedText: try target.read(limit: 1 << 22)).split(separator: "\n")
                let hasHeading = lines.contains { $0.hasPrefix("#") && anchor(ofHeading: $0) == wanted }
                #expect(hasHeading, "\(page): \(link.0)")
            }
        }
    }

    @Test func theSchemaAcceptsEveryExampleAndRefusesMistakes() async throws {
        try await Lab.run { lab in
            let shipped = [
                "config/pingate.yaml", "config/compose.yaml", "config/pins/bank.yaml",
                "packaging/pingate.yaml",
                "deploy/kubernetes/pingate.yaml",
            ]
            try lab.succeed("init")
            let good =
                try Self.manualExamples().map(\.text) + shipped.map(Project.text) + [
                    lab.scratch.read("pingate.yaml")
                ]
            let bad = [
                "host: {}", "workers: 0", "defaults: {action: permit}", "hosts: {a.test: {pins: {root: x}}}",
            ]
            let validate = """
                import json, jsonschema, sys, yaml
                schema = json.load(open(sys.argv[1]))
                jsonschema.Draft7Validator.check_schema(schema)
                texts, validator = json.load(sys.stdin), jsonschema.Draft7Validator(schema)
                def document(text): return json.loads(json.dumps(yaml.safe_load(text), default=str))
                json.dump([text for text in texts if not validator.is_valid(document(text))], sys.stdout)
                """
            let refused = try Subprocess(
                [
                    Lab.systemPython, "-c", validate,
                    Project.root.resolving("config/pingate.schema.json").text,
                ],
                in: lab.scratch.path, input: Array(JSONEncoder().encode(good + bad))
            ).succeed()
            #expect(try JSONDecoder().decode([String].self, from: Data(refused.utf8)) == bad)
        }
    }
}
