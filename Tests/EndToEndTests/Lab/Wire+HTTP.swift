import Support

/// A request or a response as it crossed a connection.
struct Message: Decodable {
    /// The first line.
    var line: String
    /// Each field's line, untouched.
    var fields: [String]
    var body = ""
    var trailers: [String] = []

    /// Of a response.
    var status: Int? { line.split(separator: " ").dropFirst().first.flatMap { Int($0) } }

    /// The first field of that name, in any letter case.
    subscript(name: String) -> String? {
        fields.first { $0.lowercased().hasPrefix(name.lowercased() + ":") }?.dropFirst(name.count + 1).trimmed
    }
}

extension Wire {
    /// Sends a request without a body, and reads the answer.
    func get(_ target: String, host: String = "a.test") throws -> Message {
        try exchange("GET \(target) HTTP/1.1\r\nHost: \(host)\r\n\r\n")
    }

    func exchange(_ request: String) throws -> Message {
        try send(request)
        return try response()
    }

    func head() throws -> Message { Message(line: try readLine(), fields: try readFields()) }

    /// One response, interim or final. Throws `Cut` if its framing shows it to be incomplete.
    func response() throws -> Message { try withBody(head()) }

    func withBody(_ head: Message) throws -> Message {
        var message = head
        guard let status = head.status, status >= 200, status != 204, status != 304 else { return head }
        if head["Transfer-Encoding"]?.lowercased().hasSuffix("chunked") == true {
            while let chunk = try chunk() { message.body += chunk }
            message.trailers = try readFields()
        } else if let length = head["Content-Length"].flatMap({ Int($0) }) {
            message.body = try read(count: length)
        } else {
            message.body = try readToEnd()
            guard endedCleanly else { throw Cut(after: message.body) }
        }
        return message
    }

    /// Nil for the last chunk, after which come the trailers.
    func chunk() throws -> String? {
        let line = try readLine()
        guard let size = Int(line.prefix { $0 != ";" }, radix: 16) else {
            throw Problem("bad chunk size: \(line)")
        }
        guard size > 0 else { return nil }
        let data = try read(count: size)
        guard try readLine().isEmpty else { throw Problem("a chunk is longer than its size") }
        return data
    }

    private func readFields() throws -> [String] {
        var fields: [String] = []
        while case let line = try readLine(), !line.isEmpty { fields.append(line) }
        return fields
    }
}
