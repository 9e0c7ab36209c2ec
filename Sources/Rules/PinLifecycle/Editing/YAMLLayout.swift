import CYAML
import Support

/// Where each value of a YAML document begins and ends. An alias stands for the value at its anchor.
final class YAMLLayout {
    struct Value {
        fileprivate let node: yaml_node_t
        fileprivate let layout: YAMLLayout

        var start: SavedText.Position { .init(line: node.start_mark.line, column: node.start_mark.column) }
        var end: SavedText.Position { .init(line: node.end_mark.line, column: node.end_mark.column) }
        var isList: Bool { node.type == YAML_SEQUENCE_NODE }
        var isMap: Bool { node.type == YAML_MAPPING_NODE }

        /// Whether it is a list or a map in brackets.
        var isFlow: Bool {
            if isList { return node.data.sequence.style == YAML_FLOW_SEQUENCE_STYLE }
            return isMap && node.data.mapping.style == YAML_FLOW_MAPPING_STYLE
        }

        /// Nil for a list or a map.
        var text: String? {
            guard node.type == YAML_SCALAR_NODE else { return nil }
            let scalar = node.data.scalar
            return String(
                decoding: UnsafeBufferPointer(start: scalar.value, count: scalar.length), as: UTF8.self)
        }

        var items: [Value] {
            guard isList, let first = node.data.sequence.items.start, let end = node.data.sequence.items.top
            else { return [] }
            return UnsafeBufferPointer(start: first, count: end - first).compactMap(layout.value)
        }

        /// The map's own fields, without those that `<<` brings in.
        var fields: [(key: Value, value: Value)] {
            guard isMap, let first = node.data.mapping.pairs.start, let end = node.data.mapping.pairs.top
            else { return [] }
            return UnsafeBufferPointer(start: first, count: end - first).compactMap { pair in
                guard let key = layout.value(pair.key), let value = layout.value(pair.value) else {
                    return nil
                }
                return (key, value)
            }
        }
    }

    private let document = UnsafeMutablePointer<yaml_document_t>.allocate(capacity: 1)

    /// The text must be one that `Configuration` has loaded, since only its reader limits nesting and aliases.
    init(of saved: SavedText) {
        let text = Array(String(savedText: saved.bytes).replacing("\u{A0}", with: " ").utf8)
        let parser = UnsafeMutablePointer<yaml_parser_t>.allocate(capacity: 1)
        defer { parser.deallocate() }
        document.initialize(to: yaml_document_t())
        guard !text.isEmpty, yaml_parser_initialize(parser) == 1 else { return }
        defer { yaml_parser_delete(parser) }
        text.withUnsafeBufferPointer { input in
            yaml_parser_set_input_string(parser, input.baseAddress, input.count)
            // A failure leaves the document empty.
            yaml_parser_load(parser, document)
        }
    }

    deinit {
        yaml_document_delete(document)
        document.deallocate()
    }

    /// Nil for a file that has only comments.
    var root: Value? { value(1) }

    private func value(_ index: Int32) -> Value? {
        yaml_document_get_node(document, index).map { Value(node: $0.pointee, layout: self) }
    }
}
