import Support
import Testing

@testable import Policy

@Suite struct UnpinningTests {
    static let pinned = "{pins: {ca: \(pin(1))}}"

    func unpinned(from old: String, to new: String) throws -> [String] {
        func rules(_ text: String) throws -> RuleTable {
            try load(
                pinFile: text.hasPrefix("<") ? text : "hosts: {\(text)}", beside: "defaults: {pins: none}"
            ).rules
        }
        return try rules(new).hostsUnpinned(since: rules(old)).map {
            "\($0.pattern?.description ?? "") \($0.cause)"
        }
    }

    @Test(arguments: [
        ("a.test: \(pinned)", "", "a.test removed"),
        ("a.test: \(pinned)", "a.test: {revocation: hard}", "a.test removed"),
        ("a.test: \(pinned)", "a.test:443: \(pinned)", "a.test removed"),
        ("'**.a.test': \(pinned)", "'*.a.test': \(pinned), a.test: \(pinned)", "**.a.test removed"),
        ("10.0.0.0/8: \(pinned)", "10.0.0.0/9: \(pinned)", "10.0.0.0/8 removed"),
        ("a.test: \(pinned), '*.test': {pins: none}", "'*.test': {pins: none}", "a.test removed"),
        ("a.test: \(pinned)", "a.test: {pins: {ca: \(pin(1)), enforce: false}}", "a.test reportOnly"),
        (
            "'*.test': \(pinned)", "'*.test': \(pinned), a.test:1: {pins: {ca: \(pin(1)), enforce: no}}",
            "*.test reportOnly"
        ),
        ("a.test: \(pinned)", "a.test: {pins: {ca: \(pin(1)), expires: 2020-01-01}}", "a.test expired"),
        ("a.test: {pins: {ca: \(pin(1)), leaf: \(pin(2))}}", "a.test: \(pinned)", "a.test listDropped"),
    ])
    func notices(old: String, new: String, expected: String) throws {
        #expect(try unpinned(from: old, to: new) == [expected])
    }

    @Test(arguments: [
        ("a.test: \(pinned)", "a.test: {pins: none}"),
        ("'**.test': \(pinned)", "'**.test': \(pinned), a.test: {pins: none}"),
        ("a.test: \(pinned)", "a.test: {pins: {leaf: \(pin(2))}}"),
        ("a.test: \(pinned)", "'*.test': \(pinned)"),
        ("a.test: {pins: {ca: [\(pin(1)), \(pin(2))]}}", "a.test: \(pinned)"),
        ("a.test: {pins: {ca: \(pin(1)), enforce: false}}", ""),
        ("a.test: {pins: {ca: \(pin(1)), expires: 2020-01-01}}", ""),
    ])
    func allows(old: String, new: String) throws { #expect(try unpinned(from: old, to: new).isEmpty) }

    /// Whether each version after the first is held back as an unpinning.
    private func heldBack(_ versions: [String]) throws -> [Bool] {
        let tables = try versions.map {
            try load("defaults: {action: deny, pins: none}\nhosts: {\($0)}").rules
        }
        var inForce = tables[0]
        var former = FormerPins()
        return tables.dropFirst().map { new in
            guard new.hostsUnpinned(since: inForce, remembering: former).isEmpty else { return true }
            former.update(from: inForce, to: new)
            inForce = new
            return false
        }
    }

    private static let open = "{action: allow}"
    private static let guarded = "{action: allow, pins: {ca: \(pin(1))}}"
    private static let reporting = "pins: {ca: \(pin(1)), enforce: false}"

    @Test(arguments: [
        (["a.test: \(guarded)", "a.test: {action: deny}", "", "b.test: \(open)"], [false, false, false]),
        (["a.test: \(guarded)", "", "b.test: \(open)", "a.test: \(open)"], [false, false, true]),
        (["a.test: \(guarded)", "", "'*.test': \(open)", "a.test: \(guarded)"], [false, true, false]),
        (["a.test: \(guarded)", "", "a.test: {action: allow, pins: none}"], [false, false]),
        (
            ["a.test: \(guarded)", "a.test: {\(reporting)}", "a.test: {action: allow, \(reporting)}"],
            [false, true]
        ),
        (["'*.test': \(guarded)", "a.test: \(open)", "a.test: \(guarded)"], [true, false]),
        (["'*.test': \(guarded)", "", "a.test: \(open)"], [false, true]),
        (
            ["a.test: \(guarded)", "a.test:443: \(guarded)", "a.test:443: \(guarded), a.test:1: \(open)"],
            [false, true]
        ),
        (
            [
                "a.test: \(open), a.test:1: \(guarded)", "a.test: {action: allow, ports: [443]}",
                "a.test: \(open)",
            ], [false, true]
        ),
    ])
    func aHostThatIsRefusedMayLoseItsPinsButNotReturnWithoutThem(versions: [String], expected: [Bool]) throws
    {
        #expect(try heldBack(versions) == expected)
    }

    @Test func noticesAForeignFilesNewSibling() throws {
        let parent =
            "<domain-config><domain includeSubdomains='true'>a.test</domain>\(pinSet(1))</domain-config>"
        let sibling = "<domain-config><domain>x.a.test</domain></domain-config>"
        #expect(try unpinned(from: android(parent), to: android(parent + sibling)) == ["**.a.test removed"])
    }
}
