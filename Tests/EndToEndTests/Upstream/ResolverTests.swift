import Foundation
import Support
import TestSupport
import Testing

struct ResolverTests {
    private static let rules = "defaults: {anchors: [root.pem], private: true}"

    /// Two origins on one port, which answer `first` and `second` and keep no connection.
    private func origins(in lab: Lab) throws -> UInt16 {
        let tls = Origin.TLS(serving: try lab.root.server("a.test"))
        func script(_ body: String) -> String { "send('HTTP/1.1 200 OK\\r\\n\\r\\n\(body)'); close()" }
        let port = try lab.origin(tls, on: "127.0.0.2", script: script("first")).port
        _ = try lab.origin(tls, on: "127.0.0.3", port: port, script: script("second"))
        return port
    }

    @Test func anAliasThatExpiresBeforeItsAddressIsAskedForAgain() async throws {
        try await Lab.run { lab in
            let target = "a.test:\(try origins(in: lab))"
            lab.dns.answerThroughAlias(withAddressLifetime: 250)
            try lab.dns.point("a.test", at: "127.0.0.2")
            let gateway = try lab.gateway(Self.rules)
            #expect(try gateway.fetch(target).body == "first")
            try lab.dns.point("a.test", at: "127.0.0.3")
            try waitUntil("the alias to expire") { try gateway.fetch(target).body == "second" }
        }
    }

    @Test func anIPv4AnswerDoesNotWaitForAnIPv6OneThatNeverComes() async throws {
        try await Lab.run { lab in
            let port = try origins(in: lab)
            lab.dns.ignoreIPv6Questions()
            try lab.dns.point("a.test", at: "127.0.0.2")
            let gateway = try lab.gateway(Self.rules)
            #expect(try gateway.fetch("a.test:\(port)").body == "first")
            // Had it waited for the other answer, this would be dns-timeout.
            #expect(try gateway.fetch("missing.test:\(port)").line == "HTTP/1.1 502 dns-error")
        }
    }

    @Test func aReplacedHostsFileOfItsOwnIsFollowed() async throws {
        try await Lab.run { lab in
            let target = "a.test:\(try origins(in: lab))"
            try lab.scratch.write("hosts", "127.0.0.2 a.test\n")
            let gateway = try lab.gateway(Self.rules)
            #expect(try gateway.fetch(target).body == "first")
            try lab.scratch.write("hosts", "127.0.0.3 a.test\n")
            try gateway.waitForLog("reloaded")
            #expect(try gateway.fetch(target).body == "second")
        }
    }

    @Test func aReplacedSystemBundleIsFollowed() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let bundle = try lab.scratch.write("bundle.pem", Issued.root("Stranger").certificate.pem)
            let gateway = try lab.gateway(
                environment: ["SSL_CERT_FILE": bundle.text],
                "defaults: {anchors: [system], connect_to: \(origin.address)}")
            try gateway.expectRefusal(gateway.connect(), 502, .untrustedRoot)
            #expect(try origin.sawNothing())
            try lab.scratch.write("bundle.pem", lab.root.certificate.pem)
            try gateway.waitForLog("reloaded")
            #expect(try gateway.fetch().body == "ok")
        }
    }

    @Test(.needs(.mountNamespace), .needs(.networkNamespace))
    func theSystemsFilesAreFollowedHoweverTheyChange() async throws {
        try await Lab.run { lab in
            _ = try lab.idleGateway()
            let serve = try lab.withOwnEtc() + [Project.binary.text, "serve"]
            try lab.scratch.write(
                "pingate.yaml", "workers: 1\ndefaults: {private: true, transport: {cleartext: true}}")
            try lab.scratch.write("serve.args", serve.joined(separator: "\0"))
            try lab.scratch.write("etc/resolv.conf", "nameserver 127.0.0.51\n")
            try lab.scratch.write(
                "inside.sh",
                """
                ip link set lo up
                '\(Lab.python)' -S '\(Project.root)/Tests/Peers/resolver_network.py' \
                    127.0.0.51,a.test,127.0.0.11 127.0.0.52,a.test,127.0.0.12 \
                    127.0.0.52,a.test.svc.test,127.0.0.13 127.0.0.53,a.test,127.0.0.14 >network 2>&1 &
                network=$!
                mapfile -d '' serve <serve.args
                "${serve[@]}" 2>log & gateway=$!
                trap 'kill $network $gateway' EXIT
                until grep -q serving log && grep -q ready network; do kill -0 $gateway $network; sleep 0.05; done
                changes=0
                fetch() { curl --disable -sS -m 60 --proxy 127.0.0.1:3128 http://a.test:8080/; }
                fetch_after_change() {
                    changes=$((changes + 1))
                    until [ "$(grep -c resolver-changed log)" -ge $changes ]; do kill -0 $gateway; sleep 0.05; done
                    fetch
                }
                replace() { printf "$2" >draft; mv draft "$1"; }

                fetch
                replace etc/resolv.conf 'nameserver 127.0.0.52\\nsearch none.test svc.test\\n'
                fetch_after_change
                echo 'options ndots:5' >>etc/resolv.conf
                kill -HUP $gateway
                fetch_after_change
                mkdir run
                replace run/resolv.conf 'nameserver 127.0.0.53\\n'
                ln -s "$PWD/run/resolv.conf" link
                mv link etc/resolv.conf
                fetch_after_change
                replace run/resolv.conf 'nameserver 127.0.0.51\\n'
                fetch_after_change
                echo 'hosts: [broken' >pingate.yaml
                replace etc/hosts '127.0.0.15 a.test\\n'
                fetch_after_change
                replace etc/hosts '127.0.0.16 a.test\\n'
                fetch_after_change
                """)
            let reached = try lab.scratch.shell("PATH=$PATH:/usr/sbin unshare -rn bash -e inside.sh")
            #expect(reached == [11, 12, 13, 14, 11, 15, 16].map { "127.0.0.\($0)\n" }.joined())
        }
    }

    @Test(.needs(.mountNamespace)) func aFleetStillFindsItsDatabaseAfterTheHostsFileIsReplaced()
        async throws
    {
        try await Lab.run { lab in
            let database = try lab.postgres()
            let replica = try Replica("one", in: lab, of: database, "workers: 1")
            try replica.succeed("init")
            let named = try lab.scratch.read("one/pingate.yaml").replacing("@127.0.0.1", with: "@db.test")
            try lab.scratch.write("one/named.yaml", named)
            try lab.scratch.write("etc/hosts", "127.0.0.1 db.test\n")
            try replica.start("named.yaml", under: lab.withOwnEtc())

            try lab.scratch.write("etc/hosts", "127.0.0.1 db.test\n127.0.0.2 other.test\n")
            try replica.waitForLog("process-restarted")
            try database.stop()
            try database.start()
            try waitUntil("a write to reach the database: \(replica.log)") {
                try replica.command("keychain set a/b", input: "x").status == 0
            }
        }
    }
}
