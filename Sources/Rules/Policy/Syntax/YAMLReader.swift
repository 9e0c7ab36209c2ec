import CYAML
import Support

/// Builds a tree from libyaml's events, within limits that a hostile file cannot get round.
struct YAMLReader {
    static let depthLimit = 32
    /// The most values in a document. An alias counts as all that it stands for, and long text as several.
    static let valueLimit = 4_000_000

    private enum Event {
        case scalar(String, isPlain: Bool)
        case alias(String)
        case listStart, mapStart, documentStart, collectionEnd, streamEnd, other
    }

    private let parser: UnsafeMutablePointer<yaml_parser_t>
    private let input: UnsafeBufferPointer<UInt8>
    /// The line of the latest event.
    private var place: SourceLine
    /// The anchor on the latest event.
    private var anchor: String?
    private var anchored: [String: (node: Node, size: Int)] = [:]
    private var valueCount = 0

    /// The file's one document, which is null if the file holds only comments.
    static func document(_ written: String, from file: FilePath) throws(Problem) -> Node {
        // libyaml takes quadratic time over %TAG directives, and yields no event that a limit could count.
        guard strstr(written, "%TAG") == nil else {
            throw Problem(
                "%TAG directives mean nothing to pingate", at: SourceLine(file: file), hint: "remove them")
        }
        // Text copied from a web page has no-break spaces, which look like the spaces that YAML needs.
        let text = strstr(written, "\u{A0}") == nil ? written : written.replacing("\u{A0}", with: " ")
        let parser = UnsafeMutablePointer<yaml_parser_t>.allocate(capacity: 1)
        let input = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: text.utf8.count)
        defer {
            yaml_parser_delete(parser)
            parser.deallocate()
            input.deallocate()
        }
        guard yaml_parser_initialize(parser) == 1 else { throw Problem("no memory is left to read \(file)") }
        _ = input.initialize(from: text.utf8)
        yaml_parser_set_input_string(parser, input.baseAddress, input.count)
        var reader = YAMLReader(parser: parser, input: .init(input), place: SourceLine(file: file))
        let document = try reader.onlyDocument()
        guard document.text == nil else {
            // The error does not repeat the text, because a key file or a password looks like this.
            throw Problem(
                "the file holds plain text, not keys and values", at: document.place,
                hint: "check that this is the file you meant; a host's pins go under `hosts:`")
        }
        return document
    }

    private mutating func onlyDocument() throws(Problem) -> Node {
        var document = Node(content: .null, place: place)
        while true {
            let event = try next()
            if case .streamEnd = event { return document }
            guard case .documentStart = event else { continue }
            let root = try node(startingWith: next(), depth: 0)
            guard document.isNull || root.isNull else {
                throw Problem(
                    "a second YAML document starts here", at: root.place,
                    hint: "join the two and remove the --- between them, or put each in a file of its own")
            }
            if document.isNull { document = root }
        }
    }

    private mutating func node(startingWith event: Event, depth: Int) throws(Problem) -> Node {
        let start = place
        let anchorName = anchor
        let countBefore = valueCount
        guard depth <= Self.depthLimit else {
            throw Problem(
                "values are nested deeper than the limit of \(Self.depthLimit) levels", at: start,
                hint: "look for a bracket that is not closed")
        }
        try count(1)
        let content: Node.Content
        switch event {
        case .scalar(let text, let isPlain):
            try count(text.utf8.count / 64)
            content = isPlain && Self.spellsNull(text) ? .null : .text(text)
        case .alias(let name):
            guard let target = anchored[name] else {
                throw Problem(
                    "the alias \("*\(name)".quoted) refers to nothing", at: start,
                    hint: "define its anchor further up; if it is a host pattern, put it in quotes")
            }
            try count(target.size)
            return target.node
        case .listStart: content = .list(try items(depth: depth + 1))
        case .mapStart: content = .map(try fields(depth: depth + 1))
        default: throw Problem("this is not valid YAML", at: start)
        }
        let node = Node(content: content, place: start)
        if let anchorName { anchored[anchorName] = (node, valueCount - countBefore) }
        return node
    }

    private mutating func items(depth: Int) throws(Problem) -> [Node] {
        var items: [Node] = []
        while let event = try nextInCollection() { items.append(try node(startingWith: event, depth: depth)) }
        return items
    }

    private mutating func fields(depth: Int) throws(Problem) -> [Node.Field] {
        var fields: [Node.Field] = []
        var merged: [Node.Field] = []
        var lines: [String: Int] = [:]
        while let event = try nextInCollection() {
            let start = place
            guard let key = try node(startingWith: event, depth: depth).text else {
                throw Problem(
                    "a key must be plain text", at: start,
                    hint: "put it in quotes, as in \"[2001:db8::1]\" or \"*.bank.example\"")
            }
            if let first = lines.updateValue(start.line ?? 0, forKey: key) {
                throw Problem(
                    "the key \(key.quoted) is repeated; it is also on line \(first)", at: start,
                    hint: "join the two, or remove one")
            }
            let value = try node(startingWith: next(), depth: depth)
            if key == "<<" {
                for source in value.items { merged += try source.fields(like: "<<: *anchor") }
            } else {
                fields.append(Node.Field(key: key, place: start, value: value))
            }
        }
        guard !merged.isEmpty else { return fields }
        // The map's own keys win over merged ones, and an earlier merge wins over a later.
        var taken = Set(lines.keys)
        return fields + merged.filter { taken.insert($0.key).inserted }
    }

    private mutating func count(_ values: Int) throws(Problem) {
        valueCount += values
        guard valueCount > Self.valueLimit else { return }
        throw Problem(
            "with its aliases expanded, the file passes the limit of \(Self.valueLimit) values", at: place,
            hint: "split the file, or use fewer aliases within aliases")
    }

    private static func spellsNull(_ text: String) -> Bool {
        text.utf8.count <= 4 && (text.isEmpty || text == "~" || text.lowercased() == "null")
    }

    /// Nil at the end of the list or map.
    private mutating func nextInCollection() throws(Problem) -> Event? {
        let event = try next()
        if case .collectionEnd = event { return nil }
        return event
    }

    private mutating func next() throws(Problem) -> Event {
        var event = yaml_event_t()
        guard yaml_parser_parse(parser, &event) == 1 else { throw syntaxError }
        defer { yaml_event_delete(&event) }
        place = SourceLine(file: place.file, line: event.start_mark.line + 1)
        switch event.type {
        case YAML_SCALAR_EVENT:
            let scalar = event.data.scalar
            try note(anchor: scalar.anchor, tag: scalar.tag)
            let bytes = UnsafeBufferPointer(start: scalar.value, count: scalar.length)
            return .scalar(String(decoding: bytes, as: UTF8.self), isPlain: scalar.plain_implicit == 1)
        case YAML_SEQUENCE_START_EVENT:
            try note(anchor: event.data.sequence_start.anchor, tag: event.data.sequence_start.tag)
            return .listStart
        case YAML_MAPPING_START_EVENT:
            try note(anchor: event.data.mapping_start.anchor, tag: event.data.mapping_start.tag)
            return .mapStart
        case YAML_ALIAS_EVENT: return .alias(event.data.alias.anchor.map { String(cString: $0) } ?? "")
        case YAML_SEQUENCE_END_EVENT, YAML_MAPPING_END_EVENT: return .collectionEnd
        case YAML_DOCUMENT_START_EVENT: return .documentStart
        case YAML_STREAM_END_EVENT, YAML_NO_EVENT: return .streamEnd
        default: return .other
        }
    }

    /// Remembers an event's anchor, and refuses any tag but YAML's own.
    private mutating func note(anchor: UnsafePointer<UInt8>?, tag: UnsafePointer<UInt8>?) throws(Problem) {
        self.anchor = anchor.map { String(cString: $0) }
        guard let tag = tag.map({ String(cString: $0) }), !tag.hasPrefix("tag:yaml.org,2002:") else { return }
        throw Problem(
            "the YAML tag \(tag.quoted) means nothing to pingate", at: place, hint: "write the value itself")
    }

    private static func isSlashComment(_ line: Slice<UnsafeBufferPointer<UInt8>>) -> Bool {
        line.drop { " \t".utf8.contains($0) }.starts(with: "//".utf8)
    }

    /// libyaml's error, with a hint at its most likely cause.
    private var syntaxError: Problem {
        let state = parser.pointee
        let newline = UInt8(ascii: "\n")
        let lines = input.split(separator: newline, omittingEmptySubsequences: false)
        // For bytes that are not text, libyaml gives an offset and no line.
        let index =
            if state.error == YAML_READER_ERROR {
                input.prefix(state.problem_offset).count { $0 == newline }
            } else {
                state.problem_mark.line
            }
        let line = lines.dropFirst(index).first.map { String(decoding: $0.prefix(200), as: UTF8.self) } ?? ""
        let what = state.problem.map { String(cString: $0) } ?? "it cannot be read"
        let context = state.context.map { String(cString: $0) }
        let hint =
            if context?.contains("alias") == true {
                "put a pattern that starts with * in quotes, as in \"*.bank.example\""
            } else if line.hasPrefix("```") {
                "remove the ``` lines around the text"
            } else if lines.prefix(index + 1).contains(where: Self.isSlashComment) {
                "comments start with #, not //"
            } else if line.contains("\t") {
                "indent with spaces, not tabs"
            } else if state.error == YAML_READER_ERROR {
                "check that this is the file you meant, and that it is saved as text"
            } else {
                "check the indentation, quotes and brackets on this line and the ones before it"
            }
        let origin = context.map { " \($0) from line \(state.context_mark.line + 1)" } ?? ""
        return Problem(
            "this is not valid YAML: \(what)\(origin)", at: SourceLine(file: place.file, line: index + 1),
            hint: hint)
    }
}
