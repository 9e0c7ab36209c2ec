import Support

/// A response of the gateway's own.
package struct LocalResponse: Sendable {
    package let status: Int
    package let reason: String
    package let body: String
    package var contentType = "text/plain; charset=utf-8"
    /// Whether it concerns only this request, so that an HTTP/1.1 connection may go on to the next.
    package var keepsConnection = false
    /// Values must be printable ASCII.
    package var fields: [(name: String, value: String)] = []

    package init(status: Int, reason: String, body: String) {
        self.status = status
        self.reason = reason
        self.body = body
    }

    var allFields: [(name: String, value: String)] {
        fields + [
            ("Content-Type", contentType), ("Content-Length", String(body.utf8.count)),
            ("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store"),
        ]
    }

    package func write(to output: inout ByteBuffer, answering method: RequestHead.Method?) {
        output.append(text: "HTTP/1.1 \(status) \(reason)\r\n")
        for (name, value) in allFields { output.append(text: "\(name): \(value)\r\n") }
        output.append(keepsConnection ? "\r\n" : "Connection: close\r\n\r\n")
        if method != .head { output.append(text: body) }
    }

    /// Text as a structured field's string (RFC 8941), which has room only for printable ASCII.
    package static func structuredString(_ text: String) -> String {
        let escaped = text.unicodeScalars.prefix(400).map { scalar -> String in
            if scalar == "\"" || scalar == "\\" { return "\\\(scalar)" }
            return (0x20..<0x7F).contains(scalar.value) ? String(scalar) : "?"
        }
        return "\"\(escaped.joined())\""
    }
}
