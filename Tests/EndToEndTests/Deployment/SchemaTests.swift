import Foundation
import Support
import TestSupport
import Testing

/// config/pingate.schema.json against the reader, which lists what it knows when it is given nonsense.
struct SchemaTests {
    private typealias Schema = [String: Any]

    private struct Comparison {
        static let nonsense = "zzzzzzzzzzzzzzzzzzzz"

        let scratch: Scratch
        let definitions: [String: Schema]
        private(set) var sectionCount = 0
        private var visited: Set<String> = []

        init(definitions: [String: Schema]) throws {
            scratch = try Scratch()
            self.definitions = definitions
        }

        /// `document` puts a value at the place that `schema` describes.
        mutating func visit(_ schema: Schema, in document: (Any) -> Any) throws {
            if let name = (schema["$ref"] as? String).map({ FilePath($0).name }),
                visited.insert(name).inserted
            {
                try visit(#require(definitions[name]), in: document)
            }
            for choice in ["anyOf", "allOf"].flatMap({ schema[$0] as? [Schema] ?? [] }) {
                try visit(choice, in: document)
            }
            if let item = schema["items"] as? Schema { try visit(item) { document([$0]) } }
            if let entry = schema["additionalProperties"] as? Schema {
                try visit(entry) { document(["a.test": $0]) }
            }
            if let properties = schema["properties"] as? [String: Schema] {
                try compare(properties, of: schema, in: document)
            }
        }

        private mutating func compare(
            _ properties: [String: Schema], of schema: Schema, in document: (Any) -> Any
        ) throws {
            let required = (schema["examples"] as? [Schema])?.first ?? [:]
            func section(_ key: String, _ value: Any) -> Any {
                document(required.merging([key: value]) { $1 })
            }
            let complaint = try check(section(Self.nonsense, 1))
            let listed = try #require(complaint.firstMatch(of: /the keys here are (.*)/), "\(complaint)").1
            let known = Set(listed.components(separatedBy: ", "))
            #expect(known.symmetricDifference(properties.keys) == [], "mend the schema: \(complaint)")
            sectionCount += 1
            for (key, property) in properties {
                if let words = property["enum"] as? [String] {
                    #expect(
                        try check(section(key, Self.nonsense)).contains(
                            "expected \(words.joined(separator: " or ")),"))
                }
                try visit(property) { section(key, $0) }
            }
        }

        private func check(_ document: Any) throws -> String {
            try scratch.write("pingate.yaml", bytes: Array(JSONSerialization.data(withJSONObject: document)))
            return try scratch.pingate("check").errors
        }
    }

    @Test func theSchemaHasExactlyTheReadersKeysAndChoices() async throws {
        try await Lab.run { _ in
            let text = try Project.text(of: "config/pingate.schema.json")
            let schema = try #require(JSONSerialization.jsonObject(with: Data(text.utf8)) as? Schema)
            var comparison = try Comparison(definitions: #require(schema["definitions"] as? [String: Schema]))
            try comparison.visit(schema) { $0 }
            #expect(comparison.sectionCount == text.ranges(of: #""properties""#).count)
        }
    }
}
