import Glibc
import Policy
import Support

/// An id of W3C Trace Context: lower-case hexadecimal of a fixed length, and never all zeros.
package struct TraceContextID<Bits: FixedWidthInteger & UnsignedInteger & Sendable>: Hashable, Sendable,
    JSONString
{
    // Two halves, because an unoptimised build does not always give a stored UInt128 the alignment that it needs.
    private let high: UInt64
    private let low: UInt64

    private init(high: UInt64, low: UInt64) {
        self.high = high
        self.low = high == 0 ? max(low, 1) : low
    }

    private init(bits: Bits) {
        self.init(high: UInt64(truncatingIfNeeded: bits >> 64), low: UInt64(truncatingIfNeeded: bits))
    }

    package init?(_ text: some StringProtocol) {
        guard text.utf8.count == Bits.bitWidth / 4, text.isLowerCaseHex, let bits = Bits(text, radix: 16),
            bits != 0
        else { return nil }
        self.init(bits: bits)
    }

    static func random() -> Self { Self(bits: .random(in: 1 ... .max)) }

    /// Another id that follows from this one, so that a span which is sent again has the same children.
    package func derived(_ number: Int) -> Self {
        Self(high: high, low: low &+ UInt64(truncatingIfNeeded: number))
    }

    package var description: String {
        let digits = String(Bits(high) << 64 | Bits(low), radix: 16)
        return String(repeating: "0", count: Bits.bitWidth / 4 - digits.utf8.count) + digits
    }
}

package typealias TraceID = TraceContextID<UInt128>
package typealias SpanID = TraceContextID<UInt64>

/// The place of one exchange in a distributed trace.
package struct Trace: Equatable, Sendable {
    package let id: TraceID
    /// The caller's span. Nil if the trace begins at the gateway.
    package let parent: SpanID?
    private let isSampled: Bool
    /// The gateway's own span. Nil unless it is to be exported.
    package private(set) var span: SpanID?

    /// The trace of an exchange that came with these `traceparent` values. A caller's trace is continued, and
    /// is exported only if the caller samples it. Nil if there is none to continue and none is begun.
    package static func begin(traceparents: [String], under settings: MonitoringSettings.Tracing) -> Trace? {
        // More than one is as invalid as a malformed one.
        if traceparents.count == 1, var trace = Trace(traceparent: traceparents[0]) {
            if trace.isSampled, settings.isOn { trace.span = .random() }
            return trace
        }
        // The choice need not be secret, and `Int.random` would make a system call for each request.
        guard settings.isOn, Glibc.random() % 100 < settings.percentOfNew else { return nil }
        return Trace(id: .random(), parent: nil, isSampled: true, span: .random())
    }

    /// The header that makes the gateway's span the parent of the partner's. Nil if there is no such span.
    package var traceparent: String? { span.map { "00-\(id)-\($0)-01" } }
}

extension Trace {
    private init?(traceparent: String) {
        let parts = traceparent.split(separator: "-", maxSplits: 4, omittingEmptySubsequences: false)
        func byte(_ text: Substring) -> UInt8? {
            text.utf8.count == 2 && text.isLowerCaseHex ? UInt8(text, radix: 16) : nil
        }
        guard parts.count >= 4, let version = byte(parts[0]), version != 0xFF,
            // Only a later version may have more parts.
            version > 0 || parts.count == 4,
            let id = TraceID(parts[1]), let parent = SpanID(parts[2]), let flags = byte(parts[3])
        else { return nil }
        self.init(id: id, parent: parent, isSampled: flags & 1 == 1, span: nil)
    }
}

extension StringProtocol {
    fileprivate var isLowerCaseHex: Bool { utf8.allSatisfy("0123456789abcdef".utf8.contains) }
}
