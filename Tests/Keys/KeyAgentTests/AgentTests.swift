import Addresses
import Foundation
import PKI
import Support
import TestSupport
import Testing

@testable import KeyAgent
@testable import Keychain

let certificateVerify =
    [UInt8](repeating: 0x20, count: 64) + "TLS 1.3, client CertificateVerify\0".utf8
    + [UInt8](repeating: 7, count: 32)
let sha256 = SignatureScheme(digest: .sha256)

func status(_ body: () throws -> Any) -> KeychainError.Status? {
    do {
        _ = try body()
        return nil
    } catch {
        return (error as? KeychainError)?.status ?? .unimplemented
    }
}

@Suite final class AgentTests {
    let scratch: Scratch
    let root: Issued
    let keychain: Keychain
    let agent: Agent
    let proxy = AgentClient(timeout: .seconds(60))
    let socket: FilePath

    init() throws {
        scratch = try Scratch()
        root = try Issued.root("CA")
        // Too deep for a socket's address.
        let state = scratch[String(repeating: "state", count: 25)]
        let secret = UnlockSecret(.keyFile, Secret(randomCount: 32))
        keychain = try Keychain(
            creatingIn: try SQLiteStore(in: state, creating: true), under: secret, deviceSecret: nil)
        socket = Agent.defaultSocket(in: state)
        agent = Agent(keychain, in: state, socket: socket, rules: AgentRules(identities: ["bank"]))
        try store(root, as: .authority)
        for name in ["bank", "other"] { try store(try root.issue(name, as: .client), as: .identity(name)) }
        try agent.start { _ in }
        try attach()
    }

    deinit { agent.stop() }

    private func store(_ issued: Issued, as name: SignerName) throws {
        try keychain.store(try KeyMaterial(issued.key), chain: issued.chain.map(\.der), as: name, for: .owner)
    }

    @discardableResult
    private func attach() throws -> Descriptor {
        let (near, far) = try Descriptor.socketPair()
        try agent.serveProxy(on: far)
        try proxy.attach(near)
        return far
    }

    @Test func theProxySignsAndEachUseIsRecorded() throws {
        let key = try PrivateKey(generating: .ed25519).publicKey
        let draft = CertificateDraft(
            commonName: "a", role: .server([try HostName(parsing: "a.test")]), key: key,
            validity: Issued.currentValidity)
        try scratch.write("leaf.pem", try draft.signed(by: try proxy.authority()).pem)
        try scratch.write("ca.pem", root.certificate.pem)
        try scratch.shell("openssl verify -x509_strict -CAfile ca.pem leaf.pem")
        let bank = try proxy.identity(named: "bank")
        _ = try bank.signer.sign(certificateVerify, using: sha256)
        #expect(throws: Problem.self) { try bank.signer.sign(Array("pay me".utf8), using: sha256) }

        let lines = String(
            decoding: try socket.folder.resolving("key-use.log").read(limit: 4096), as: UTF8.self
        ).split(separator: "\n")
        try #require(lines.count == 3)
        #expect(
            lines[0].contains(#""key":"ca","name":null,"by":"proxy","purpose":"certificate for a.test""#))
        #expect(
            lines[1].contains(#""name":"bank","by":"proxy","purpose":"TLS handshake","refused":null"#))
        #expect(lines[2].contains(#""refused":"identity bank signs only"#))
    }

    @Test func aSealMakesNoHandshakeAndATransportKeySignsNoRequest() throws {
        var rules = AgentRules(identities: ["bank", "other"])
        rules.keyUses = KeyUses(["other": [.cavage(KeyUse.Components(required: ["digest"], optional: []))]])
        agent.apply(rules)
        let request = Array("digest: SHA-256=AA==".utf8)
        let seal = try proxy.identity(named: "other").signer
        let signature = try seal.sign(request, using: sha256)
        #expect(seal.publicKey.verifies(signature, of: request))
        #expect(throws: Problem.self) { try seal.sign(certificateVerify, using: sha256) }
        #expect(throws: Problem.self) {
            try proxy.identity(named: "bank").signer.sign(request, using: sha256)
        }
    }

    @Test func theProxyCanDoNothingElse() throws {
        let narrowed = AgentClient()
        try narrowed.attach(try #require(try AgentClient.dialForProxy(socket)))
        let requests: [Request] = [
            .status, .lock, .list(Query()), .read(Query(), proof: nil), .exportItems, .removeIdentity("bank"),
            .activateAuthority, .allowUpkeep(UpkeepRules()), .upkeep(.rollBack("bank")),
            .upkeep(.successor("bank")), .upkeep(.standing("bank")), .upkeep(.vaultToken("vault/token")),
            .upkeep(.takeSecret("psp/live", Secret([1]))), .upkeep(.hasSecret("psp/live")),
            .reconfigure(AgentRules(identities: ["other"])), .certificates(.identity("other")),
            .wrapFileKey(Secret([])), .sealedCopy,
            .requestCertificate(identity: "bank", CertificateRequest(subject: nil, alternativeNames: [])),
        ]
        for client in [proxy, narrowed] {
            for request in requests { #expect(status { try client.perform(request) } == .missingEntitlement) }
            #expect(try client.identity(named: "bank").certificate.subject == "CN=bank")
        }
    }

    @Test func theProxyReadsOnlyTheSecretsThatAreNamed() throws {
        for (account, group) in [
            ("named", "default"), ("named", "other"), ("theirs", "other"), ("unnamed", "default"),
        ] {
            var attributes = Attributes(.genericPassword, [.service: "s", .account: account])
            attributes.group = group
            try keychain.add(Item(attributes, value: Secret("in \(group)".utf8)), for: .owner)
        }
        agent.apply(AgentRules(identities: [], secrets: ["s/named", "s/theirs", "s/absent"]))
        #expect(try proxy.secret(named: "s/named") == Array("in default".utf8))
        #expect(try proxy.secret(named: "s/theirs") == Array("in other".utf8))
        #expect(status { try proxy.perform(.secret("s/unnamed")) } == .missingEntitlement)
        #expect(status { try proxy.perform(.secret("s/absent")) } == .itemNotFound)
        let log = String(
            decoding: try socket.folder.resolving("key-use.log").read(limit: 4096), as: UTF8.self)
        #expect(log.contains(#""key":"secret","name":"s/named","by":"proxy","purpose":"read""#))
        #expect(!log.contains("in default"))
    }

    @Test func theProxyOnlyRenewsTheLoginsThatAreNamed() throws {
        for name in ["named", "unnamed"] {
            #expect(try keychain.replaceLogin(named: name, nil, with: Secret([1]), for: .owner))
        }
        agent.apply(AgentRules(identities: [], logins: ["named", "absent"]))
        #expect(try proxy.login(named: "absent") == nil)
        #expect(try proxy.replaceLogin(named: "named", [1], with: [2]))
        #expect(try !proxy.replaceLogin(named: "named", [1], with: [3]))
        #expect(try proxy.login(named: "named") == [2])
        let refused: [Request] = [
            .login("unnamed"), .replaceLogin("unnamed", old: Secret([1]), new: Secret([2])),
            .replaceLogin("absent", old: nil, new: Secret([1])),
            .replaceLogin("named", old: Secret([2]), new: nil),
        ]
        for request in refused { #expect(status { try proxy.perform(request) } == .missingEntitlement) }
    }

    @Test func aReloadChangesWhichIdentitiesSign() throws {
        let bank = try proxy.identity(named: "bank")
        let owner = AgentClient()
        try owner.attach(try #require(try AgentClient.dial(socket)))
        try owner.perform(.reconfigure(AgentRules(identities: ["other"])))
        #expect(throws: Problem.self) { try bank.signer.sign(certificateVerify, using: sha256) }
        #expect(try proxy.identity(named: "other").certificate.subject == "CN=other")
    }

    @Test func aReplacedKeyFinishesItsHandshakesButARemovedOneDoesNot() throws {
        let old = try proxy.identity(named: "bank")
        let revision = try proxy.revision()
        try store(try root.issue("renewed", as: .client), as: .identity("bank"))
        #expect(try proxy.revision() != revision)
        #expect(try proxy.identity(named: "bank").certificate.subject == "CN=renewed")
        _ = try old.signer.sign(certificateVerify, using: sha256)
        try keychain.removeIdentity(named: "bank", for: .owner)
        #expect(throws: Problem.self) { try old.signer.sign(certificateVerify, using: sha256) }
    }

    @Test func identitiesOutliveTheConnection() throws {
        let far = try attach()
        let bank = try proxy.identity(named: "bank")
        let revision = try proxy.revision()
        shutdown(far.number, Int32(SHUT_RDWR))
        let problem = #expect(throws: Problem.self) { try bank.signer.sign(certificateVerify, using: sha256) }
        #expect(problem?.message == "the key agent is not running")
        #expect(!proxy.isAttached)
        try attach()
        _ = try bank.signer.sign(certificateVerify, using: sha256)
        #expect(try proxy.revision() != revision)
    }

    @Test func manyThreadsEachGetTheirOwnAnswer() throws {
        let issued = try root.issue("bank", as: .client, key: .ed25519)
        try store(issued, as: .identity("bank"))
        let signer = try proxy.identity(named: "bank").signer
        let scheme = SignatureScheme(digest: nil)
        let group = DispatchGroup()
        for index in 0..<32 {
            group.enter()
            Thread.detachNewThread {
                let message = certificateVerify.dropLast() + [UInt8(index)]
                if (try? signer.sign(Array(message), using: scheme))
                    == (try? issued.key.sign(Array(message), using: scheme))
                {
                    group.leave()
                }
            }
        }
        #expect(group.wait(timeout: .now() + 60) == .success)
    }

    @Test(
        arguments: [
            [2, 1, 0, 0, 0, 1, 0, 0, 0, 0], [1, 1, 0, 0, 0, 1, 0x7F, 0, 0, 0],
            [1, 1, 0, 0, 0, 1, 0, 0, 0, 1, 9],
        ] as [[UInt8]])
    func aBadFrameEndsOnlyItsConnection(bytes: [UInt8]) throws {
        let connection = try #require(try AgentClient.dial(socket))
        let channel = AgentConnection(owning: connection, timeout: .seconds(60))
        try connection.write(bytes)
        #expect(try channel.receive(limit: 4096)?.header.kind == .failure)
        #expect(try channel.receive(limit: 4096) == nil)
        _ = try proxy.revision()
    }

    @Test func aUserWhoTakesNoAnswersHoldsUpNoSignature() throws {
        let signer = try proxy.identity(named: "bank").signer
        let user = try #require(try AgentClient.dial(socket))
        defer { close(user.number) }
        user.limitSending(to: .milliseconds(500))
        let request = Request.certificates(.identity("bank")).packed.exposed
        let frame = FrameHeader(kind: .request, number: 1, bodySize: request.count).encoded + request
        // Until the agent takes no more, because its answers have filled the socket.
        for _ in 0..<10_000 where send(user.number, frame, frame.count, Int32(MSG_NOSIGNAL)) < 0 { break }
        _ = try signer.sign(certificateVerify, using: sha256)
    }
}
