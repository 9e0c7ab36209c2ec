import Support
import TestSupport
import Testing

@Suite struct TransparentTests {
    @Test(.needs(.nftables)) func aRedirectedCallerReachesTheNameAtThePortThatItDialled()
        async throws
    {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            try lab.scratch.write("served.pem", served.chainPEM + served.keyPEM)
            try lab.scratch.write("hosts", "127.0.0.1 a.test\n")
            try lab.idleGateway().configure(
                "listen: [{transparent: \"127.0.0.1:3129\"}]\nhosts: {a.test: {private: true, upgrade: true}}"
            )
            try lab.scratch.write(
                "inside.sh",
                """
                ip link set lo up
                nft add table ip egress
                nft add chain ip egress out '{ type nat hook output priority -100; }'
                nft add rule ip egress out ip daddr 127.0.0.99 tcp dport 8443 redirect to :3129
                echo reached >page
                openssl s_server -quiet -WWW -accept 127.0.0.1:8443 -cert served.pem >/dev/null 2>&1 & origin=$!
                '\(Project.binary.text)' serve 2>log & gateway=$!
                trap 'kill $origin $gateway' EXIT
                until grep -q serving log && ss -ltn | grep -q :8443; do kill -0 $gateway; sleep 0.05; done
                for scheme in https http; do
                    curl -sS --cacert ca.pem --resolve a.test:8443:127.0.0.99 $scheme://a.test:8443/page
                done
                """)
            #expect(
                try lab.scratch.shell("PATH=$PATH:/usr/sbin unshare -rn sh -e inside.sh")
                    == "reached\nreached\n")
        }
    }

    @Test func aRefusalIsAnsweredInsideAndANamelessCallerGetsNowhere() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                listening: "{transparent: \"127.0.0.1:\(port)\"}",
                "hosts: {\"*.test\": {connect_to: \(origin.address)}}")
            func open(_ serverName: String?) throws -> Wire {
                let wire = try Wire(port: port)
                try wire.startTLS(serverName: serverName, anchors: lab.scratch["ca.pem"])
                return wire
            }
            try gateway.expectRefusal(open("b.test").get("/", host: "b.test"), 502, .hostnameMismatch)
            try gateway.expectRefusal(Wire(port: port).get("/"), 403, .cleartext)
            #expect(throws: Problem.self) { try open(nil) }
            #expect(try gateway.violations(atLeast: 3).last?.kind == "denied")
            #expect(try origin.sawNothing())
            try gateway.expectRefusal(open("a.test").get("/", host: "b.test"), 421, .hostFronting)
            #expect(try origin.requests().isEmpty)
            #expect(try open("a.test").get("/").body == "ok")
        }
    }
}
