import Foundation
import PKI
import Support
import TestSupport
import Testing

@Suite(.needs(.root)) struct KeyMemoryTests {
    /// Prints, for each argument in hex, whether it is in locked memory, other memory, or both.
    static let search = """
        import re, sys
        wanted = [bytes.fromhex(text) for text in sys.argv[2:]]
        places = [set() for _ in wanted]
        with open(f"/proc/{sys.argv[1]}/mem", "rb", 0) as memory:
            regions = r"^(\\w+)-(\\w+) rw.*?^VmFlags:(.*?)$"
            for start, end, flags in re.findall(regions, open(f"/proc/{sys.argv[1]}/smaps").read(), re.M | re.S):
                memory.seek(int(start, 16))
                try: data = memory.read(int(end, 16) - int(start, 16))
                except OSError: continue
                for found, piece in zip(places, wanted):
                    if piece in data or piece[::-1] in data: found.add("locked" if "lo" in flags.split() else "other")
        print(*("+".join(sorted(found)) or "absent" for found in places))
        """

    @Test func keysAreInLockedMemoryAndGoneOnceLocked() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            let agent = try lab.startAgent()
            var pieces: [String] = []
            // Where the private number lies in each kind of PKCS#8.
            for (name, algorithm, offset) in [
                ("ec", KeyAlgorithm.ec(bits: 256), 40), ("ed", .ed25519, 20), ("rsa", .rsa(bits: 2048), 400),
            ] {
                let issued = try lab.root.issue(name, as: .client, key: algorithm)
                try lab.write(issued, as: name)
                try lab.succeed("identity import \(name) \(name).key \(name).crt --protection when-unlocked")
                try lab.succeed("identity csr \(name)")
                pieces.append(
                    try PEMBlock.all(in: Array(issued.keyPEM.utf8), from: "key")[0].der[offset..<offset + 16]
                        .hex)
            }
            let password = UUID().uuidString
            try lab.succeed("keychain add a/b", input: password)
            try lab.succeed("keychain get a/b")
            pieces += [password.utf8.hex, try lab.scratch.read("keychain.key").utf8.prefix(32).hex]
            func places() throws -> String {
                try lab.scratch.run([Lab.python, "-c", Self.search, "\(agent.id)"] + pieces).output
            }

            #expect(try places() == "locked locked locked absent absent\n")
            try lab.succeed("keychain lock")
            #expect(try places() == "absent absent absent absent absent\n")
        }
    }
}
