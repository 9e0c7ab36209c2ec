import Addresses
import PKI
import PinLifecycle
import Support
import TestSupport
import Testing

@testable import Policy

/// The edits of `pins accept`. In the texts, OLD and NEW stand for pins, and ROOT for the saved anchor.
struct ChainRemedyTests {
    private let root: Issued
    private let issuer: Issued
    private let server: Issued

    init() throws {
        root = try Issued.root("Root")
        issuer = try root.intermediate("Issuer")
        server = try issuer.server("a.test")
    }

    private func remedy(
        _ yaml: String, files: [String: String] = [:], trusting anchor: Issued? = nil,
        chain: [Certificate]? = nil,
        kind: ViolationKind = .pinMismatch, earlier: [[Certificate]] = []
    ) throws -> ChainRemedy {
        func filled(_ text: String) -> String {
            text.replacing("OLD64", with: base64(1)).replacing("OLD", with: pin(1).description)
        }
        let all = files.mapValues(filled).merging(["root.pem": (anchor ?? root).certificate.pem]) { $1 }
        return try ChainRemedy(
            for: chain ?? server.chain + [root.certificate], refusedAs: kind,
            at: Endpoint(parsing: "a.test:443"),
            earlier: earlier, under: load(filled(yaml), files: all), at: .now)
    }

    private func text(of edit: FileEdit?) throws -> String {
        String(decoding: try #require(edit).new, as: UTF8.self)
            .replacing(pin(1).description, with: "OLD").replacing(
                issuer.certificate.pin.description, with: "NEW"
            )
            .replacing(/certs\/a.test-\w+-\w+.pem/, with: "ROOT").replacing(
                /# CN=\w+, until [\d-]+/, with: "#")
    }

    @Test(arguments: [
        ("{pins: {ca: [OLD]}}  # ours\n", "{pins: {ca: [OLD, \"NEW\"]}}  # ours\n"),
        ("{pins: OLD}", "{pins: [OLD, \"NEW\"]}"),
        ("\n    pins:\n      ca: 'OLD'  # é\n", "\n    pins:\n      ca: ['OLD', \"NEW\"]  # é\n"),
        (
            "\n    pins:\n    - OLD # one\n    # End\n",
            "\n    pins:\n    - OLD # one\n    - \"NEW\"  #\n    # End\n"
        ),
        ("\r\n    pins:\r\n      - OLD", "\r\n    pins:\r\n      - OLD\n      - \"NEW\"  #"),
        (
            "\n    pins: [\n      OLD  # one\n    ]\n",
            "\n    pins: [\n      OLD,  # one\n      \"NEW\"  #\n    ]\n"
        ),
        ("\n    <<: {pins: [OLD]}\n", "\n    <<: {pins: [OLD, \"NEW\"]}\n"),
    ])
    func aPinIsAddedInTheStyleOfItsList(before: String, after: String) throws {
        let head = "\u{FEFF}defaults: {anchors: root.pem}  # Ours\nhosts:\n  A.test: "
        let edits = try remedy(head + before).edits
        #expect(edits.count == 1)
        #expect(try text(of: edits.last) == head + after)
    }

    @Test(arguments: [
        ("", "\nhosts:\n  a.test:\n    anchors: [\"root.pem\", \"ROOT\"]\n"),
        ("\nhosts:\n", "\nhosts:\n  a.test:\n    anchors: [\"root.pem\", \"ROOT\"]\n"),
        ("\nhosts: {}", "\nhosts: {a.test: {\"anchors\": [\"root.pem\", \"ROOT\"]}}"),
        ("\nhosts: {a.test: {anchors: root.pem}}", "\nhosts: {a.test: {anchors: [root.pem, \"ROOT\"]}}"),
        (
            "\nhosts:\n  a.test:\n    # Why\n    strict: false\n",
            "\nhosts:\n  a.test:\n    anchors: [\"root.pem\", \"ROOT\"]\n    # Why\n    strict: false\n"
        ),
    ])
    func aNewRootIsTrustedForThatHostAlone(before: String, after: String) throws {
        let head = "defaults: {anchors: root.pem}"
        let found = try remedy(head + before, trusting: Issued.root("Former"), kind: .untrustedRoot)
        #expect(found.edits.first?.new == Array(root.certificate.pem.utf8))
        #expect(try text(of: found.edits.last) == head + after)
        #expect(found.changes.map { $0.text.prefix(24) } == ["a.test: its anchors gain"])
    }

    @Test func aTeamsFileGetsTheAnchorAndThePinAndKeepsItsLineEndings() throws {
        let found = try remedy(
            "include: teams\ndefaults: {anchors: root.pem}",
            files: ["teams/a.yaml": "hosts:\r\n  a.test:\r\n    pins: {ca: [OLD]}\r\n"],
            trusting: Issued.root("Former"),
            kind: .untrustedRoot)
        #expect(found.edits.map(\.file.folder) == ["teams/certs", "teams"])
        #expect(
            try text(of: found.edits.last)
                == "hosts:\r\n  a.test:\r\n    anchors: [\"../root.pem\", \"ROOT\"]\r\n    pins: {ca: [OLD, \"NEW\"]}\r\n"
        )
    }

    @Test func pinsFromDefaultsAreCopiedToTheHost() throws {
        let found = try remedy("defaults: {anchors: root.pem, pins: {ca: OLD, enforce: false}}\n")
        #expect(
            try text(of: found.edits.last).hasSuffix(
                "pins: {\"ca\": [\"OLD\", \"NEW\"], \"enforce\": false}\n"))
    }

    @Test func aListThatPinnedTheLeafGetsTheLeafAndNotItsCA() throws {
        let former = try issuer.server("a.test").certificate
        let found = try remedy(
            "defaults: {anchors: root.pem}\nhosts: {a.test: {pins: \(former.pin)}}",
            earlier: [[former, issuer.certificate, root.certificate]])
        #expect(found.newPins.map(\.certificate) == [server.certificate])
        #expect(found.path.certificates.map(found.isNew) == [true, false, false])
    }

    @Test(arguments: [
        android("<domain-config><domain>a.test</domain>\n\(pinSet(1))</domain-config>"),
        plist([
            "NSAppTransportSecurity": [
                "NSPinnedDomains": ["a.test": ["NSPinnedCAIdentities": [["SPKI-SHA256-BASE64": "OLD64"]]]]
            ]
        ]),
        plist([
            "TSKConfiguration": [
                "TSKPinnedDomains": ["a.test": ["TSKPublicKeyHashes": ["OLD64", base64(2)]]]
            ]
        ]),
    ])
    func aForeignFileGetsAnEditInItsOwnFormat(file: String) throws {
        let found = try remedy("defaults: {anchors: root.pem}", files: ["pins/file": file])
        #expect(found.touchesForeignFile)
        #expect(try text(of: found.edits.last).contains(issuer.certificate.pin.digest.base64))
    }

    @Test func aChainWithAnyOtherFaultIsNeverAccepted() throws {
        let expired = try issuer.server("a.test", validity: (.now - .days(9))...(.now - .days(1)))
        for (served, fault) in [(expired, "expired"), (try issuer.server("b.test"), "hostname-mismatch")] {
            let problem = #expect(throws: Problem.self) {
                try remedy(
                    "defaults: {anchors: root.pem}", trusting: Issued.root("Former"),
                    chain: served.chain + [root.certificate], kind: .untrustedRoot)
            }
            #expect(problem?.message.contains("invalid for another reason, \(fault)") == true)
        }
        let alone = #expect(throws: Problem.self) {
            try remedy("defaults: {anchors: root.pem}", chain: [server.certificate], kind: .untrustedRoot)
        }
        #expect(alone?.hint?.contains("--root") == true)
    }

    @Test func anAliasNeverCarriesANewRootToEveryHost() {
        let problem = #expect(throws: Problem.self) {
            try remedy(
                "defaults: {anchors: &all [root.pem]}\nhosts: {a.test: {anchors: *all}}",
                trusting: Issued.root("Former"),
                kind: .untrustedRoot)
        }
        #expect(problem?.message.contains("no safe edit") == true)
    }
}
