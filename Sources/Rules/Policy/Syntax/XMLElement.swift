import CExpat
import Support

/// An element of an XML document, with the line on which it starts.
struct XMLElement {
    let name: String
    let attributes: [(name: String, value: String)]
    let place: SourceLine
    fileprivate(set) var children: [XMLElement] = []
    /// The text directly inside the element, without that of its children.
    fileprivate(set) var text = ""

    subscript(attribute: String) -> String? { attributes.first { $0.name == attribute }?.value }

    /// Nothing outside the text is ever read, and a document that declares entities is refused.
    static func root(of text: String, from file: FilePath) throws(Problem) -> XMLElement {
        // expat refuses white space before the XML declaration.
        let blank = text.utf8.prefix { " \t\n".utf8.contains($0) }
        // The text is UTF-8 by now, whatever its declaration says.
        guard let parser = XML_ParserCreate("UTF-8") else {
            throw Problem("no memory is left to read \(file)")
        }
        defer { XML_ParserFree(parser) }
        let skippedLines = blank.count { $0 == UInt8(ascii: "\n") }
        let tree = TreeBuilder(parser: parser, file: file, skippedLines: skippedLines)
        return try tree.parse(text.utf8.dropFirst(blank.count).map(CChar.init(bitPattern:)))
    }
}

/// Builds a tree of elements from expat's callbacks.
private final class TreeBuilder {
    private static let depthLimit = 64
    private static let elementLimit = 2_000_000

    private let parser: XML_Parser
    private let file: FilePath
    private let skippedLines: Int
    /// The elements that have started and not yet ended, outermost first.
    private var open: [XMLElement] = []
    private var root: XMLElement?
    private var elementCount = 0
    private var refusal: Problem?

    init(parser: XML_Parser, file: FilePath, skippedLines: Int) {
        self.parser = parser
        self.file = file
        self.skippedLines = skippedLines
    }

    func parse(_ bytes: [CChar]) throws(Problem) -> XMLElement {
        XML_SetUserData(parser, Unmanaged.passUnretained(self).toOpaque())
        XML_SetStartElementHandler(parser) { TreeBuilder.owner($0)?.start($1, attributes: $2) }
        XML_SetEndElementHandler(parser) { tree, _ in TreeBuilder.owner(tree)?.end() }
        XML_SetCharacterDataHandler(parser) {
            TreeBuilder.owner($0)?.append(.init(start: $1, count: Int($2)))
        }
        XML_SetEntityDeclHandler(parser) { tree, _, _, _, _, _, _, _, _ in
            TreeBuilder.owner(tree)?.refuse(
                "the file declares an XML entity", hint: "write its text in place")
        }
        let status = XML_Parse(parser, bytes, Int32(clamping: bytes.count), 1)
        if let refusal { throw refusal }
        guard status == XML_STATUS_OK, let root else {
            let reason = XML_ErrorString(XML_GetErrorCode(parser)).map { String(cString: $0) } ?? "unknown"
            throw Problem(
                "the XML cannot be read: \(reason)", at: place,
                hint: "look for an unclosed tag, a bare & or <, or -- inside a comment")
        }
        return root
    }

    private static func owner(_ pointer: UnsafeMutableRawPointer?) -> TreeBuilder? {
        pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
    }

    private var place: SourceLine {
        SourceLine(file: file, line: Int(clamping: shim_xml_current_line(parser)) + skippedLines)
    }

    private func start(
        _ name: UnsafePointer<CChar>?, attributes: UnsafeMutablePointer<UnsafePointer<CChar>?>?
    ) {
        elementCount += 1
        guard open.count < Self.depthLimit, elementCount <= Self.elementLimit else {
            return refuse(
                "the XML passes the limit of \(Self.depthLimit) levels or \(Self.elementLimit) elements",
                hint: "check that this is the file you meant")
        }
        // expat lists names and values in turn, and ends the list with a null.
        var pairs: [(name: String, value: String)] = []
        while let name = attributes?[pairs.count * 2], let value = attributes?[pairs.count * 2 + 1] {
            pairs.append((String(cString: name), String(cString: value)))
        }
        open.append(XMLElement(name: name.map { String(cString: $0) } ?? "", attributes: pairs, place: place))
    }

    private func end() {
        guard let element = open.popLast() else { return }
        if open.isEmpty {
            root = element
        } else {
            open[open.count - 1].children.append(element)
        }
    }

    private func append(_ characters: UnsafeBufferPointer<CChar>) {
        guard !open.isEmpty else { return }
        open[open.count - 1].text += String(decoding: UnsafeRawBufferPointer(characters), as: UTF8.self)
    }

    private func refuse(_ message: String, hint: String) {
        refusal = refusal ?? Problem(message, at: place, hint: hint)
        XML_StopParser(parser, 0)
    }
}
