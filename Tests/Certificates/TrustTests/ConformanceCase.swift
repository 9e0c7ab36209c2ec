import Addresses
import Foundation
import PKI
import Support
import TestSupport
import Trust

/// A case from x509-limbo, NIST PKITS, BetterTLS or a real site.
struct ConformanceCase: Decodable {
    let id: String
    let policy: String
    let host: String?
    let at: String
    let leaf: String
    let intermediates: [String]
    let anchors: [String]
    let crls: [String]
    let expect: String
    let profile: String

    static let folder = Project.shared.resolving("chains")
    static let suites = ["limbo", "pkits", "bettertls", "realworld"]

    private static let all = Result<[ConformanceCase], any Error> {
        try suites.flatMap { try records(in: "\($0).jsonl") }
    }

    static func core(in suite: String) throws -> [ConformanceCase] {
        try all.get().filter { $0.profile == "core" && $0.id.hasPrefix(suite) }
    }

    static func records<Record: Decodable>(in name: String) throws -> [Record] {
        try folder.resolving(name).read(limit: 1 << 26).split(separator: 0x0A).map {
            try JSONDecoder().decode(Record.self, from: Data($0))
        }
    }

    var shouldPass: Bool { expect == "accept" }
    var time: Timestamp { Timestamp(rfc3339: at)! }

    func chain() throws -> [Certificate] { try Self.certificates([leaf] + intermediates) }

    func requirements() throws -> TrustRequirements {
        TrustRequirements(
            anchors: [CertificatePool(try Self.certificates(anchors))],
            revocation: crls.isEmpty ? .stapled : .hard,
            revocationLists: try crls.flatMap { try RevocationList.all(in: Array($0.utf8), from: "crl") })
    }

    /// Runs `pingate verify` on the case.
    func verify(in scratch: Scratch, options: [String]) throws -> Outcome {
        try scratch.write("chain.pem", ([leaf] + intermediates).joined(separator: "\n"))
        try scratch.write("anchors.pem", anchors.joined(separator: "\n"))
        try scratch.write("crls.pem", crls.joined(separator: "\n"))
        let common = ["verify", "chain.pem", "--anchors", "anchors.pem", "--at", at, "--policy", policy]
        let particular = (host.map { ["--host", $0] } ?? []) + (crls.isEmpty ? [] : ["--crl", "crls.pem"])
        return try scratch.run([Project.binary.text] + common + particular + options)
    }

    private static func certificates(_ pem: [String]) throws -> [Certificate] {
        try pem.flatMap { try Certificate.all(in: Array($0.utf8), from: "case") }
    }
}
