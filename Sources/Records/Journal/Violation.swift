import Addresses
import PKI
import Support
import Telemetry

/// One refusal, or one thing that would have been refused. It holds no secret and no URL query.
package struct Violation: Hashable, Sendable {
    package enum Action: String, CaseIterable, Sendable, JSONString {
        case blocked
        case reported

        package var description: String { rawValue }
    }

    package var kind: ViolationKind
    package var action: Action
    /// What happened, in one sentence.
    package var detail: String
    package var host: HostName?
    package var port: UInt16?
    /// Where the origin was, or would have been, dialled.
    package var address: SocketAddress?
    package var caller: String?
    package var client: SocketAddress?
    package var identity: String?
    /// The request's method, if a rule for requests was broken.
    package var method: String?
    /// The request's path without its query, if a rule for requests was broken.
    package var path: String?
    /// The trace of the request that it happened to, if that had one.
    package var traceID: TraceID?
    package var rule: SourceLine?
    package var expectedPins: [Pin]?
    package var seenPins: [Pin]?
    /// The certificates as the origin served them.
    package var chain: [Certificate]?
    /// What an operator can do about it, if the check that failed knows more than the kind tells.
    package var fix: String?
    /// What the refused caller is told instead, if `fix` says more than a caller should learn. It is not stored.
    package var fixForCaller: String?
    /// A position in `chain`, if the check that failed blames one certificate.
    package var failingCertificate: Int?

    package init(kind: ViolationKind, action: Action, detail: String) {
        self.kind = kind
        self.action = action
        self.detail = detail
    }
}

/// A record's id: 48 bits of time and 64 random bits, so that no restart or other replica repeats an id.
package struct ViolationID: Hashable, Sendable, JSONString {
    package let description: String

    init(at time: Timestamp) {
        let clock = withUnsafeBytes(of: time.milliseconds.bigEndian) { Array($0.suffix(6)) }
        let random = withUnsafeBytes(of: UInt64.random(in: 0 ... .max)) { Array($0) }
        description = (clock + random).hex
    }

    package init?(_ text: String) {
        guard let bytes = [UInt8](hex: text), bytes.count == 14 else { return nil }
        description = bytes.hex
    }
}
