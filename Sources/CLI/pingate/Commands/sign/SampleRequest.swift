import Addresses
import Arguments
import Credentials
import HTTP
import Policy
import Support
import Upstream

extension Option {
    fileprivate static let method = Option(
        "method", "METHOD", "The method (default: POST with a body, else GET)")
    fileprivate static let header = Option("header", "LINE", "A header, as 'Name: value'", isRepeatable: true)
    fileprivate static let body = Option("body", "FILE", "The body, byte for byte (- for standard input)")
    fileprivate static let sendingCaller = Option(
        "caller", "NAME", "Take the rule's `headers` for this caller")
    fileprivate static let signingTime = Option(
        "time", "TIME", "Sign as at this time, like 2027-01-31T12:00:00Z")
}

/// The request that the options of `sign` describe, with the `headers` that its rule would set.
struct SampleRequest {
    static let options: [Option] = [.method, .header, .body, .sendingCaller, .signingTime]

    private(set) var signable: SignableRequest
    /// The credentials that the gateway would give it. Nil if the rules refuse it, or need a caller to decide.
    let credentials: [String]?

    init(_ invocation: Invocation, signedBy settings: SignatureSettings, under configuration: Configuration)
        throws(Problem)
    {
        guard let url = AbsoluteURL(invocation.operands[1], schemes: [.https]) else {
            throw Problem(
                "\(invocation.operands[1].quoted) is not an https URL in ASCII",
                hint: "write it as it is sent, like https://api.bank.example/v1/payments")
        }
        let body = try invocation.file(.body)?.read(limit: configuration.limits.signedBodyBytes)
        let head = try Self.head(invocation, for: url, bodySize: body?.count, limits: configuration.limits)
        if let limit = settings.bodyLimit(for: head, under: configuration.limits), body?.count ?? 0 > limit {
            throw Problem("this scheme signs a body of up to \(limit) bytes", hint: "give a smaller one")
        }
        let destination = Destination(
            url.origin.endpoint, asker: .probe(as: invocation.value(of: .sendingCaller).map(CallerName.init)))
        let clearance = try? Admission(destination, under: configuration).judge(
            RequestSpellings(head), isTokenHost: false)
        credentials = clearance?.credentials
        var edits = RequestEdits()
        for header in clearance?.headers ?? configuration.rules.rule(for: url.origin.endpoint).headers {
            edits.set(RequestEdits.Field(name: header.name, value: Array(header.value.utf8), isSecret: false))
        }
        signable = SignableRequest(head, edits: edits, body: body, to: url.origin.endpoint)
        if let text = invocation.value(of: .signingTime) {
            guard let time = Timestamp(rfc3339: text), time.seconds > 0 else {
                throw Problem("\(text.quoted) is not a time", hint: "write it like 2027-01-31T12:00:00Z")
            }
            signable.fixedTime = time
        }
    }

    private static func head(_ invocation: Invocation, for url: AbsoluteURL, bodySize: Int?, limits: Limits)
        throws(Problem) -> RequestHead
    {
        let method = invocation.value(of: .method)?.uppercased() ?? (bodySize == nil ? "GET" : "POST")
        var lines = ["\(method) \(url.withoutFragment) HTTP/1.1", "Host: \(url.origin.authority)"]
        lines += invocation.values(of: .header)
        if let bodySize { lines.append("Content-Length: \(bodySize)") }
        let hint = "write --header 'Name: value', and leave Host and Content-Length to the URL and the body"
        guard lines.allSatisfy({ !$0.isEmpty && !$0.utf8.contains(0x0A) }) else {
            throw Problem("a header or the method is not one line", hint: hint)
        }
        let text = Array((lines.joined(separator: "\r\n") + "\r\n\r\n").utf8)
        let parsed = text.withUnsafeBytes { bytes in
            Result { () throws(MessageError) in
                try RequestHead(
                    bytes, limits: MessageLimits(headBytes: text.count, fieldCount: limits.headerCount))
            }
        }
        do { return try parsed.get() } catch {
            throw Problem("this is no request: \(error.reason)", hint: hint)
        }
    }
}
