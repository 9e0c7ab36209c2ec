import Foundation
import Support
import TestSupport
import Testing

@Suite struct KeychainDurabilityTests {
    /// `PINGATE_TEST_KILLS=1000` makes it the long run.
    @Test func aKillLeavesTheOldStateOrTheNew() async throws {
        try await Lab.run { lab in
            let wanted = environmentVariable("PINGATE_TEST_KILLS").flatMap { Int($0) } ?? 16
            var generator = SeededGenerator(seed: 11)
            try lab.succeed("init")
            try lab.succeed(
                "keychain add a/bystander --protection when-unlocked-this-device-only", input: "untouched")
            var current = "first"
            try lab.succeed("keychain add a/b", input: current)
            // How long each command keeps the database open, in microseconds; it adapts to the machine.
            var spans = ["set": 10_000.0, "rekey": 10_000.0]
            var outcomes: [String: Int] = [:]
            while outcomes.values.reduce(0, +) < wanted {
                let verb = Bool.random(using: &generator) ? "set" : "rekey"
                let next = String(
                    repeating: "\(generator.next())", count: .random(in: 1...2000, using: &generator))
                let keyBefore = try lab.keyFiles()
                let process = try Subprocess(
                    [Project.binary.text, "keychain", verb] + (verb == "set" ? ["a/b"] : []),
                    in: lab.scratch.path, input: Array(next.utf8))
                while process.isRunning, !lab.scratch["state/keychain/keychain.db-wal"].exists { usleep(100) }
                usleep(UInt32(Double.random(in: 0...1, using: &generator) * (spans[verb] ?? 0)))
                process.send(signal: SIGKILL)
                let ending = try process.wait()
                try #require([0, 128 + SIGKILL].contains(ending.status), "\(ending)")
                spans[verb, default: 0] *= ending.status == 0 ? 0.8 : 1.05

                try lab.succeed("keychain verify")
                let found = try lab.succeed("keychain get a/b")
                try #require(
                    verb == "set"
                        ? found == next || (found == current && ending.status != 0) : found == current)
                let isNew = try verb == "set" ? found == next : lab.keyFiles() != keyBefore
                if ending.status != 0 {
                    outcomes["\(verb), \(isNew ? "after" : "before") its first lasting change", default: 0] +=
                        1
                }
                current = found
            }
            #expect(try lab.succeed("keychain get a/bystander") == "untouched")
            if wanted > 16 { print("Kills: \(outcomes.sorted { $0.key < $1.key })") }
        }
    }

    @Test func concurrentWritersLoseNothing() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            let lines = (0..<6).flatMap { [["set", "own/\($0)"], ["add", "shared/one"]] }
            let writers = try lines.enumerated().map {
                try Subprocess(
                    [Project.binary.text, "keychain"] + $1, in: lab.scratch.path, input: Array("\($0)".utf8))
            }
            let statuses = try writers.map { try $0.wait().status }
            for index in 0..<6 { #expect(try lab.succeed("keychain get own/\(index)") == "\(2 * index)") }
            let winners = statuses.indices.filter { $0 % 2 == 1 && statuses[$0] == 0 }
            #expect(try winners.map(String.init) == [lab.succeed("keychain get shared/one")])

            let rekeys = try (0..<4).map { _ in
                try Subprocess([Project.binary.text, "keychain", "rekey"], in: lab.scratch.path)
            }
            #expect(try rekeys.map { try $0.wait().status }.contains(0))
            #expect(try lab.succeed("keychain verify") == "8 items are intact\n")
        }
    }

    @Test(.needs(.mountNamespace))
    func aFullDiskLeavesTheOldState() async throws {
        try await Lab.run { lab in
            let script = """
                mkdir disk; mount -t tmpfs -o size=2m tmpfs disk; cd disk
                $0 init >/dev/null; printf old | $0 keychain add a/b; head -c 100000 /dev/zero | $0 keychain add a/large
                for room in 0 4096 40000 80000; do
                    cat /dev/zero > filler || truncate -s -$room filler
                    head -c 300000 /dev/zero | $0 keychain set a/b --json || true
                    $0 keychain rekey >/dev/null || true
                    rm filler; $0 keychain verify; $0 keychain get a/b; echo
                done
                """
            let outcome = try lab.scratch.run(["unshare", "-rm", "sh", "-ec", script, Project.binary.text])
            let lines = outcome.output.split(separator: "\n")
            #expect(outcome.status == 0, "\(outcome)")
            #expect(lines.count(where: { $0 == "old" }) == 4, "\(outcome)")
            #expect(lines.count { $0.contains("errSecDiskFull") } == 4, "\(outcome)")
        }
    }

    @Test func aRekeyThatTheAgentFinishesLateKeepsItsKey() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.succeed("keychain add a/b", input: "kept")
            let agent = try lab.startAgent()
            try suspend(agent.id)
            let abandoned = try Subprocess([Project.binary.text, "keychain", "rekey"], in: lab.scratch.path)
            try waitUntil("the new key") { try lab.keyFiles()[1]?.isEmpty == false }
            abandoned.send(signal: SIGKILL)
            try abandoned.wait()
            let keys = try lab.keyFiles()
            #expect(try lab.command("keychain rekey --to token").status == 2)
            #expect(try lab.keyFiles() == keys)

            agent.send(signal: SIGCONT)
            try lab.succeed("keychain verify")
            agent.send(signal: SIGTERM)
            try agent.wait()
            try lab.succeed("keychain rekey")
            #expect(try lab.succeed("keychain get a/b") == "kept")
            #expect(try lab.keyFiles()[1] == nil)
        }
    }
}

extension Lab {
    fileprivate func keyFiles() throws -> [String?] {
        ["keychain.key", "keychain.key.next"].map { try? scratch.read($0) }
    }
}
