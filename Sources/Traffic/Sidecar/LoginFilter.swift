import HTTP
import Proxy
import Support

/// Replaces the `Proxy-Authorization` of each request on one connection, and changes no other byte. From a
/// CONNECT or an upgrade on, or from anything malformed, all passes as it is: the gateway is the one to refuse it.
struct LoginFilter: OpeningFilter {
    private enum State {
        case head(SectionScanner)
        case body(BodyDecoder)
        case finished
    }

    /// Far above the gateway's usual limits, which are the ones that count.
    static let limits = MessageLimits(headBytes: 1 << 20, fieldCount: 10_000)

    private static let lineBreak = Array("\r\n".utf8)
    private static let fieldName = "proxy-authorization:"

    /// Gives the value for the next request, or nil for none.
    private let login: () -> String?
    private var state = State.head(SectionScanner())

    init(login: @escaping () -> String?) { self.login = login }

    mutating func step(for bytes: Bytes) -> OpeningStep {
        do {
            switch state {
            case .head(let scanner): return try head(in: bytes, scanner: scanner)
            case .body(let decoder): return try body(in: bytes, decoder: decoder)
            case .finished: return .finish
            }
        } catch {
            return .finish
        }
    }

    private mutating func head(in bytes: Bytes, scanner: SectionScanner) throws(MessageError) -> OpeningStep {
        // Some clients send an empty line after a body.
        if bytes.starts(with: Self.lineBreak) {
            state = .head(SectionScanner())
            return .forward([], length: Self.lineBreak.count)
        }
        var scanner = scanner
        guard !bytes.isEmpty, let length = try scanner.length(in: bytes, limit: Self.limits.headBytes) else {
            state = .head(scanner)
            return .wait
        }
        let head = try RequestHead(bytes.first(length), limits: Self.limits)
        let isLast = head.method == .connect || head.opensWebSocket
        state = isLast ? .finished : .body(BodyDecoder(after: head, limits: Self.limits))
        return .forward(withLogin(bytes.first(length)), length: length)
    }

    private mutating func body(in bytes: Bytes, decoder: BodyDecoder) throws(MessageError) -> OpeningStep {
        var decoder = decoder
        var rest = bytes
        let part = try decoder.next(from: &rest)
        let length = bytes.count - rest.count
        if case .end = part { state = .head(SectionScanner()) } else { state = .body(decoder) }
        if case .needsMore = part, length == 0 { return .wait }
        return .forward(Array(bytes.first(length)), length: length)
    }

    private func withLogin(_ head: Bytes) -> [UInt8] {
        var lines = Array(head).split(separator: Self.lineBreak).map { [UInt8]($0) }
        lines.removeAll {
            String(decoding: $0.prefix(Self.fieldName.count), as: UTF8.self).lowercased() == Self.fieldName
        }
        if let value = login() { lines.append(Array("Proxy-Authorization: \(value)".utf8)) }
        return lines.flatMap { $0 + Self.lineBreak } + Self.lineBreak
    }
}
