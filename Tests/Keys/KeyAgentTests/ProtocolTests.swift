import Foundation
import PKI
import Support
import TestSupport
import Testing

@testable import KeyAgent
@testable import Keychain

@Suite struct ProtocolTests {
    private static func everyRequest() throws -> [Request] {
        let secret = Secret([1, 2])
        let query = Query(.key, [.label: "é"], group: "g")
        let unlock = UnlockSecret(.token, secret, token: "pkcs11:")
        let item = Item(symmetricKey: secret, label: "k")
        let amendment = Amendment(
            value: secret, fields: [.comment: "c"], protection: .whenUnlocked, presence: .any)
        return [
            .revision, .authorityRoots, .certificates(.authority),
            .sign(.identity("a"), publicKey: [3], sha256, message: [4]),
            .becomeProxy, .secret("a/b"), .login("a"), .replaceLogin("a", old: secret, new: nil), .status,
            .lock, .unlock(unlock), .enroll(unlock, proof: nil, destroying: true),
            .verify(discardingDamaged: false),
            .rekey(from: unlock, to: unlock, destroying: false), .pendingRekey, .followRekey(unlock),
            .reconfigure(AgentRules(identities: ["a"], accessGroups: ["g": [7]], idleLock: .seconds(1))),
            .list(query),
            .read(query, proof: secret), .add(item, otherwise: amendment, proof: nil),
            .update(query, amendment, proof: secret),
            .delete(query, proof: nil),
            .addAll([
                .item(item),
                .identity("a", try KeyMaterial(PrivateKey(generating: .ed25519)), chain: [], .pending),
            ]),
            .store(try KeyMaterial(PrivateKey(generating: .ed25519)), chain: [[5]], .authority, .pending),
            .attach([[6], []], toIdentity: "a"), .removeIdentity("a"),
            .requestCertificate(identity: "a", CertificateRequest(subject: "CN=a", alternativeNames: ["b"])),
            .activateAuthority, .allowUpkeep(UpkeepRules()), .upkeep(.stage([[1]], forIdentity: "a")),
            .upkeep(.finishRenewal("a", RenewalAnswer(to: [1], certificates: [2]), source: "s")),
            .upkeep(.abandonRenewal("a", RenewalLease(machine: "m", process: 1, until: .now), Problem("p"))),
            .retireAuthority, .exportItems, .importItems([item], replacing: true), .wrapFileKey(secret),
            .unwrapFileKey(try WrappedFileKey(unpacking: Packer("keychain", [UInt8(1)]).joined)),
            .sealedCopy,
        ]
    }

    @Test func requestsSurviveTheWireAndDamagedOnesNeverTrap() throws {
        var generator = SeededGenerator(seed: 9)
        for request in try Self.everyRequest() {
            let bytes = request.packed.exposed
            #expect(try Request(unpacking: Secret(bytes)).packed.exposed == bytes)
            #expect(throws: Malformed.self) { try Request(unpacking: Secret(bytes + [0])) }
            for _ in 0..<40 {
                let index = Int.random(in: bytes.indices, using: &generator)
                #expect(throws: Malformed.self) { try Request(unpacking: Secret(bytes[..<index])) }
                var changed = bytes
                changed[index] = .random(in: 0 ... .max, using: &generator)
                _ = try? Request(unpacking: Secret(changed))
            }
        }
    }

    @Test func aRequestThatTheAgentTookWithItGoesToTheNextAgent() throws {
        let client = AgentClient(restartGrace: .seconds(60))
        let (near, far) = try Descriptor.socketPair()
        let (nextNear, nextFar) = try Descriptor.socketPair()
        try client.attach(near)
        Thread.detachNewThread {
            let leaving = AgentConnection(owning: far)
            _ = try? leaving.receive(limit: 100)
            leaving.hangUp()
            try? client.attach(nextNear)
            let next = AgentConnection(owning: nextFar)
            if let frame = try? next.receive(limit: 100) {
                next.send(.answer, number: frame.header.number, body: [UInt8(7)].packed)
            }
        }
        #expect(try client.ask(.secret("a/b")) == [7])
    }

    @Test func aLoginThatTheAgentMayHaveStoredIsNotSentAgain() throws {
        let client = AgentClient(restartGrace: .seconds(60))
        let (near, far) = try Descriptor.socketPair()
        let (nextNear, nextFar) = try Descriptor.socketPair()
        try client.attach(near)
        Thread.detachNewThread {
            _ = try? AgentConnection(owning: far).receive(limit: 100)
            try? client.attach(nextNear)
            let next = AgentConnection(owning: nextFar)
            if let frame = try? next.receive(limit: 100) {
                next.send(.answer, number: frame.header.number, body: false.packed)
            }
        }
        #expect(throws: Problem.self) { try client.replaceLogin(named: "a", [1], with: [2]) }
    }

    @Test func aSlowAnswerHoldsUpNoOtherAndThenTimesOut() throws {
        let (near, far) = try Descriptor.socketPair()
        let client = AgentClient(timeout: .seconds(2))
        let server = AgentConnection(owning: far, timeout: .seconds(60))
        try client.attach(near)
        let slowIsOut = DispatchSemaphore(value: 0)
        let slowTimedOut = DispatchSemaphore(value: 0)
        Thread.detachNewThread {
            _ = try? server.receive(limit: 100)
            slowIsOut.signal()
            while let frame = try? server.receive(limit: 100) {
                server.send(.answer, number: frame.header.number, body: 42.packed)
            }
        }
        Thread.detachNewThread {
            if status({ try client.perform(.status) }) == .notAvailable { slowTimedOut.signal() }
        }
        slowIsOut.wait()
        #expect(try client.ask(.revision) == 42)
        #expect(slowTimedOut.wait(timeout: .now() + 60) == .success)
        #expect(client.isAttached)
    }

    @Test func aStuckKeyFillsOnlyItsOwnQueue() throws {
        let queue = KeyedWorkQueue<String>(threadsPerKey: 2, waitingPerKey: 4, keyLimit: 8)
        let stuck = DispatchSemaphore(value: 0)
        let done = DispatchSemaphore(value: 0)
        let accepted = (0..<20).count { _ in
            queue.submit(to: "slow") {
                stuck.wait()
                done.signal()
            }
        }
        #expect((4...6).contains(accepted))
        #expect(queue.submit(to: "quick") { done.signal() })
        #expect(done.wait(timeout: .now() + 60) == .success)
        for _ in 0..<accepted { stuck.signal() }
        for _ in 0..<accepted { #expect(done.wait(timeout: .now() + 60) == .success) }
    }

    @Test func usersGetTheirGroupsAndStrangersNothing() {
        let rules = AgentRules(identities: [], accessGroups: ["b": [7, 8], "a": [7]])
        #expect(
            [0, 5, 7, 8, 9].map { rules.access(of: $0, owner: 5) } == [
                .owner, .owner, .groups(["a", "b"]), .groups(["b"]), nil,
            ])
    }
}
