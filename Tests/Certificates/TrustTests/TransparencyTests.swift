import COpenSSL
import Foundation
import PKI
import Support
import TestSupport
import Testing

@testable import Trust

/// A log that signs whatever it is shown.
private struct TestLog {
    let key = try! PrivateKey(generating: .ec(bits: 256))
    var owner: String
    var state = "usable"
    var since = Timestamp.now - .days(10)

    func timestamp(over entry: [UInt8], at time: Timestamp = .now - .hours(1)) throws -> [UInt8] {
        let moment = withUnsafeBytes(of: time.milliseconds.bigEndian) { Array($0) }
        let signature = try key.sign(
            [0, 0] + moment + entry + [0, 0], using: SignatureScheme(digest: .sha256))
        return vector([0] + key.publicKey.pin.digest + moment + [0, 0, 4, 3] + vector(signature))
    }

    static func list(_ logs: [TestLog]) throws -> TransparencyLogs {
        let operators: [JSON] = logs.map { log in
            let state = JSON.object([(log.state, ["timestamp": log.since])])
            return [
                "name": log.owner, "logs": [["key": log.key.publicKey.der.base64, "state": state] as JSON],
            ]
        }
        return try TransparencyLogs(
            json: Array((["operators": operators] as JSON).text.utf8), from: "logs.json")
    }
}

private func vector(_ bytes: [UInt8]) -> [UInt8] {
    [UInt8(bytes.count >> 8), UInt8(bytes.count & 0xFF)] + bytes
}

struct TransparencyTests {
    let root: Issued

    init() throws { root = try Issued.root("Root") }

    private func judge(_ evidence: Evidence, _ logs: [TestLog]) throws -> Verdict {
        try TrustRequirements(trusting: root.certificate) { $0.transparency = try TestLog.list(logs) }.judge(
            evidence)
    }

    private func timestamps(from logs: [TestLog], over leaf: Certificate, at time: Timestamp = .now) throws
        -> [UInt8]
    {
        vector(try logs.flatMap { try $0.timestamp(over: [0, 0, 0] + vector(leaf.der), at: time) })
    }

    private func embedding(_ logs: [TestLog], days: Int) throws -> Evidence {
        let start = Timestamp.now - .days(1)
        let leaf = try root.server(bank, validity: start...(start + .days(days) - .seconds(1))).certificate
        let copy = X509_dup(leaf.pointer)!
        defer { X509_free(copy) }
        let entry =
            [0, 1] + root.certificate.pin.digest + [0] + vector(encodeDER { i2d_re_X509_tbs(copy, $0) })
        let added = timestampExtension(
            vector(try logs.flatMap { try $0.timestamp(over: entry) }), NID_ct_precert_scts)
        defer { X509_EXTENSION_free(added) }
        X509_add_ext(copy, added, -1)
        X509_sign(copy, root.key.pointer, EVP_sha256())
        return Evidence(chain: [try #require(Certificate(der: encodeDER { i2d_X509(copy, $0) }))])
    }

    private func timestampExtension(_ list: [UInt8], _ identifier: Int32) -> OpaquePointer? {
        let string = ASN1_OCTET_STRING_new()
        defer { ASN1_OCTET_STRING_free(string) }
        ASN1_OCTET_STRING_set(string, list, Int32(list.count))
        let wrapped = encodeDER { i2d_ASN1_OCTET_STRING(string, $0) }
        ASN1_OCTET_STRING_set(string, wrapped, Int32(wrapped.count))
        return X509_EXTENSION_create_by_NID(nil, identifier, 0, string)
    }

    @Test(arguments: [
        (180, "AB", true), (180, "A", false), (180, "AA", false), (181, "AB", false), (181, "AAB", true),
        (398, "AAA", false), (826, "ABC", false), (826, "AABB", true), (90, "", false),
    ])
    func embeddedTimestampsAreCountedByLifetimeAndOperator(days: Int, owners: String, passes: Bool) throws {
        let logs = owners.map { TestLog(owner: String($0)) }
        let verdict = try judge(embedding(logs, days: days), logs + [TestLog(owner: "Z")])
        #expect(verdict.finding?.kind == (passes ? nil : .transparency))
    }

    @Test func aLogsStateDecidesWhetherItCounts() throws {
        var logs = [TestLog(owner: "A"), TestLog(owner: "B")]
        let evidence = try embedding(logs, days: 90)
        for (state, passes) in [
            ("qualified", true), ("readonly", true), ("pending", false), ("rejected", false),
            ("retired", false),
        ] {
            logs[1].state = state
            #expect(try judge(evidence, logs).finding?.kind == (passes ? nil : .transparency), "\(state)")
        }
        logs[1].since = .now
        expectTrusted(try judge(evidence, logs))
        logs[0].state = "retired"
        logs[0].since = .now
        expect(try judge(evidence, logs), refusedAs: .transparency, saying: "retired")
    }

    @Test func twoFromTheHandshakeAreEnoughIfTheyAreGenuine() throws {
        let logs = [TestLog(owner: "A"), TestLog(owner: "B")]
        let leaf = try root.server(bank).certificate
        let genuine = try timestamps(from: logs, over: leaf)
        expectTrusted(try judge(Evidence(chain: [leaf], handshakeTimestamps: genuine), logs))
        let wrong = [
            try timestamps(from: [logs[0], logs[0]], over: leaf),
            try timestamps(from: [logs[0], TestLog(owner: "B")], over: leaf),
            try timestamps(from: logs, over: root.certificate),
            try timestamps(from: logs, over: leaf, at: .now + .days(1)),
        ]
        for list in wrong + stride(from: 0, to: genuine.count, by: 9).map({ Array(genuine[..<$0]) }) {
            expect(
                try judge(Evidence(chain: [leaf], handshakeTimestamps: list), logs), refusedAs: .transparency)
        }
    }

    @Test func aStapledResponseMayCarryThem() throws {
        let logs = [TestLog(owner: "A"), TestLog(owner: "B")]
        var evidence = try embedding([logs[0]], days: 90)
        expect(try judge(evidence, logs), refusedAs: .transparency)
        let leaf = evidence.chain[0]
        let basic = OCSP_BASICRESP_new()
        let now = ASN1_TIME_set(nil, Timestamp.now.seconds)
        let identifier = OCSP_cert_to_id(nil, leaf.pointer, root.certificate.pointer)
        let added = timestampExtension(try timestamps(from: [logs[1]], over: leaf), NID_ct_cert_scts)
        let answer = OCSP_basic_add1_status(basic, identifier, V_OCSP_CERTSTATUS_GOOD, 0, nil, now, nil)
        OCSP_SINGLERESP_add_ext(answer, added, -1)
        OCSP_basic_sign(basic, root.certificate.pointer, root.key.pointer, EVP_sha256(), nil, 0)
        let response = OCSP_response_create(OCSP_RESPONSE_STATUS_SUCCESSFUL, basic)
        evidence.stapledResponse = encodeDER { i2d_OCSP_RESPONSE(response, $0) }
        OCSP_RESPONSE_free(response)
        OCSP_BASICRESP_free(basic)
        OCSP_CERTID_free(identifier)
        X509_EXTENSION_free(added)
        ASN1_TIME_free(now)
        expectTrusted(try judge(evidence, logs))
    }

    @Test(arguments: [
        "", "[]", #"{"operators":[]}"#, #"{"operators":[{"name":"A","logs":[{"key":"AAAA"}]}]}"#,
    ])
    func anythingButAListOfLogsIsRefused(text: String) {
        let problem = #expect(throws: Problem.self) {
            try TransparencyLogs(json: Array(text.utf8), from: "logs.json")
        }
        #expect(problem?.place?.file == "logs.json")
    }
}

@Suite(.needs(.publicData))
struct RealTransparencyTests {
    private struct Expectation: Decodable {
        struct Entry: Decodable {
            enum CodingKeys: String, CodingKey { case logID = "log_id" }

            let logID: String
        }

        let id: String
        let scts: [Entry]
    }

    private func logs(_ name: String) throws -> TransparencyLogs {
        let file = ConformanceCase.folder.resolving("ct/\(name)")
        return try TransparencyLogs(json: file.read(limit: 1 << 24), from: file)
    }

    @Test(arguments: [("apple_log_list.json", 148), ("google_all_logs_list.json", 42)])
    func everyRealTimestampFromAListedLogVerifies(name: String, distinct: Int) throws {
        let list = try logs(name)
        let sites = try ConformanceCase.core(in: "realworld")
        var verified: Set<[UInt8]> = []
        for expected: Expectation in try ConformanceCase.records(in: "ct/scts.jsonl") {
            let site = try #require(sites.first { $0.id == expected.id })
            let evidence = Evidence(chain: try site.chain())
            let path = try evaluateOffline(evidence, for: nil, against: site.requirements(), at: site.time)
                .get().path
            let found = list.timestamps(for: path[0], issuer: path[1], evidence: evidence)
            let listed = expected.scts.compactMap { [UInt8](base64: $0.logID) }.filter {
                list.logs[$0] != nil
            }
            #expect(found.offered == expected.scts.count)
            #expect(found.verified.map(\.timestamp.logID) == listed, "\(site.id)")
            #expect(list.timestamps(for: path[0], issuer: path[0], evidence: evidence).verified.isEmpty)
            verified.formUnion(found.verified.map { $0.timestamp.logID + path[0].der.sha256 })
        }
        #expect(verified.count == distinct)
    }

    @Test func theNewestChainOfEachSiteMeetsThePolicy() throws {
        let list = try logs("apple_log_list.json")
        let online = try ConformanceCase.core(in: "realworld").filter {
            $0.id.contains("::online::") && $0.shouldPass
        }
        let newest = Dictionary(grouping: online, by: \.host).values.compactMap {
            $0.max { $0.time < $1.time }
        }
        #expect(newest.count == 14)
        for site in newest {
            var rule = try site.requirements()
            rule.transparency = list
            // A case's time is the start of validity, which CAs set before the moment of logging.
            expectTrusted(try rule.judge(site.chain(), host: #require(site.host), at: site.time + .days(2)))
        }
    }
}
