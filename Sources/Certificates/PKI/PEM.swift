import Support

/// One `-----BEGIN …-----` section of a file.
package struct PEMBlock: Sendable {
    package let label: String
    /// Lines such as `DEK-Info: …`, which old encrypted keys carry before their data.
    package let headers: [String]
    package let der: [UInt8]
    /// Where the block begins in its file.
    package let line: Int

    package init(label: String, headers: [String] = [], der: [UInt8], line: Int = 1) {
        self.label = label
        self.headers = headers
        self.der = der
        self.line = line
    }

    package var text: String {
        let encoded = Array(der.base64.utf8)
        let rows = stride(from: 0, to: encoded.count, by: 64).map {
            String(decoding: encoded[$0...].prefix(64), as: UTF8.self)
        }
        let head = ["-----BEGIN \(label)-----"] + (headers.isEmpty ? [] : headers + [""])
        return (head + rows + ["-----END \(label)-----\n"]).joined(separator: "\n")
    }

    /// The blocks in a file, none if it is not PEM. Text around the blocks, indentation, line lengths,
    /// the encoding and the line endings do not matter.
    package static func all(in bytes: [UInt8], from file: FilePath) throws(Problem) -> [PEMBlock] {
        var rest = Array(String(savedText: bytes).utf8)[...]
        var blocks: [PEMBlock] = []
        var line = 1
        while let opening = rest.firstRange(of: "-----BEGIN ".utf8) {
            line += rest[..<opening.lowerBound].count { $0 == 0x0A }
            let damaged = Problem(
                "this PEM block is damaged or cut short", at: SourceLine(file: file, line: line),
                hint: "copy it again, from its BEGIN line to its END line")
            guard let labelEnd = rest[opening.upperBound...].firstRange(of: "-----".utf8) else {
                throw damaged
            }
            let label = String(decoding: rest[opening.upperBound..<labelEnd.lowerBound], as: UTF8.self)
            guard label.utf8.count <= 64,
                let closing = rest[labelEnd.upperBound...].firstRange(of: "-----END \(label)-----".utf8)
            else { throw damaged }
            let body = String(decoding: rest[labelEnd.upperBound..<closing.lowerBound], as: UTF8.self)
            let rows = body.split(separator: "\n")
            let encoded = rows.filter { !$0.contains(":") }.joined().filter { !$0.isWhitespace }
            guard let der = [UInt8](base64: String(encoded)), !der.isEmpty else { throw damaged }
            let headers = rows.filter { $0.contains(":") }.map(\.trimmed)
            blocks.append(PEMBlock(label: label, headers: headers, der: der, line: line))
            line += rest[opening.lowerBound..<closing.upperBound].count { $0 == 0x0A }
            rest = rest[closing.upperBound...]
        }
        return blocks
    }
}
