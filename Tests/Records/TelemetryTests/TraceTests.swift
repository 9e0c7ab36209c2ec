import Policy
import Testing

@testable import Telemetry

struct TraceTests {
    private static let id = "0af7651916cd43dd8448eb211c80319c"
    private static let parent = "00f067aa0ba902b7"

    private func trace(_ headers: String..., isOn: Bool = true, percent: Int = 0) -> Trace? {
        Trace.begin(traceparents: headers, under: .init(isOn: isOn, percentOfNew: percent))
    }

    @Test(arguments: [
        "00-\(id)-\(parent)-01", "00-\(id)-\(parent)-03", "cc-\(id)-\(parent)-01-what-is-to-come",
    ])
    func aSampledTraceIsContinued(header: String) throws {
        let continued = try #require(trace(header))
        let span = try #require(continued.span)
        #expect(continued.id.description == Self.id)
        #expect(continued.parent?.description == Self.parent)
        #expect(continued.traceparent == "00-\(Self.id)-\(span)-01")
    }

    @Test func aTraceThatIsNotExportedStillHasItsID() {
        let unsampled = trace("00-\(Self.id)-\(Self.parent)-00", percent: 100)
        let withoutCollector = trace("00-\(Self.id)-\(Self.parent)-01", isOn: false)
        for found in [unsampled, withoutCollector] {
            #expect(found?.id.description == Self.id)
            #expect(found?.span == nil)
        }
    }

    @Test(arguments: [
        "", "00-\(id)-\(parent)", "00-\(id)-\(parent)-01-more", "ff-\(id)-\(parent)-01",
        "0-\(id)-\(parent)-01",
        "00-\(id.uppercased())-\(parent)-01", "00-+\(id.dropFirst())-\(parent)-01", "00-\(id)0-\(parent)-01",
        "00-\(String(repeating: "0", count: 32))-\(parent)-01", "00-\(id)-0000000000000000-01",
        "00-\(id)-\(parent)-1", "00-\(id)-\(parent)-é",
    ])
    func aMalformedHeaderBeginsANewTrace(header: String) throws {
        #expect(trace(header) == nil)
        let begun = try #require(trace(header, percent: 100))
        #expect(begun.id.description != Self.id)
        #expect(begun.parent == nil)
    }

    @Test func twoHeadersAreAsBadAsOneThatIsMalformed() {
        let header = "00-\(Self.id)-\(Self.parent)-01"
        #expect(trace(header, header) == nil)
    }
}
