import Addresses
import Arguments
import EventLoop
import Glibc
import PKI
import Support

extension Command {
    private static let stay = Option(
        "stay", nil, "Keep it running, with calls for the console to show, until interrupted")

    static let demo = Command(
        "demo", summary: "See the main job done on loopback, with nothing to set up", options: [stay],
        example: "pingate demo"
    ) { invocation in
        // Blocked before any thread starts, so that an interrupt still lets the demo clean up.
        var interrupts = sigset_t()
        for number in [SIGINT, SIGTERM, SIGHUP] { sigaddset(&interrupts, number) }
        sigprocmask(SIG_BLOCK, &interrupts, nil)
        signal(SIGPIPE, SIG_IGN)

        let bank = try DemoBank(withPartners: invocation.has(stay))
        let gateway = try DemoGateway()
        defer { gateway.remove() }
        let demo = Demo(bank: bank, gateway: gateway)
        let proxy = try demo.setUp(withPartners: invocation.has(stay))
        let wentAsExpected = try demo.makeCalls(through: proxy)
        try demo.showLog()
        if invocation.has(stay) {
            demo.invite(to: proxy)
            try demo.keepCalling(through: proxy, until: interrupts)
        }
        return wentAsExpected ? .fine : .no
    }
}

private struct Demo {
    let bank: DemoBank
    let gateway: DemoGateway

    private static let calls: [(story: String, url: String, expected: String)] = [
        (
            "A pinned call, with mutual TLS. The caller holds no key and no pin.",
            "https://\(DemoBank.genuine)/balance", "200 OK"
        ),
        (
            "An impostor, with a valid certificate from another trusted CA.",
            "https://\(DemoBank.hijacked)/transfer", "502 pin-mismatch"
        ),
        (
            "The bank's own server, whose certificate has expired.", "https://\(DemoBank.neglected)/balance",
            "502 expired"
        ),
        ("A call without TLS.", "http://\(DemoBank.genuine)/balance", "403 cleartext"),
    ]

    func setUp(withPartners: Bool) throws -> SocketAddress {
        let pins = bank.pins.map(\.description).joined(separator: ",\n           ")
        let partners = """
              "*.partner.example":
                action: allow
                anchors: [root.pem]
                pins:
                  ca: [\(pins)]
                  enforce: false
                  expires: \((Timestamp.now + .days(120)).day)
                identity: payments

            """
        let rules = """
            defaults: {action: deny}
            hosts:
              "*.bank.example":
                action: allow
                anchors: [root.pem]
                pins:
                  ca: [\(pins)]
                identity: payments
            \(withPartners ? partners : "")\(bank.origins.map { "  \($0.host): {connect_to: \($0.address)}" }.joined(separator: "\n"))

            """
        Terminal.print(
            "\(withPartners ? "Five" : "Three") origins are listening on loopback. The gateway gets an identity and these rules:\n"
        )
        Terminal.print("$ pingate init\n$ pingate identity import payments payments.pem\n$ cat pingate.yaml")
        Terminal.print(indented(rules))
        try gateway.run("init")
        // Through a pipe, so that the key is never on disk in the clear.
        try gateway.run("identity", "import", "payments", "/dev/stdin", input: bank.clientPEM)
        try gateway.write("root.pem", bank.root.pem)
        try gateway.write("pingate.yaml", "listen: [{proxy: \"127.0.0.1:0\"}]\nadmin: 127.0.0.1:0\n" + rules)
        Terminal.print("$ pingate serve &")
        return try gateway.serve()
    }

    func makeCalls(through proxy: SocketAddress) throws -> Bool {
        let caller = try caller(of: proxy)
        var wentAsExpected = true
        for (number, call) in zip(1..., Self.calls) {
            let before = bank.requestCount
            let (status, body) = try caller.get(call.url)
            Terminal.print(
                "\n\(number). \(call.story)\n   GET \(call.url)\n   → \(status)\n\(indented(body))")
            let reached = bank.requestCount - before
            if reached == 0 { Terminal.print("   The origin saw no request.") }
            guard status != call.expected || (reached == 1) != status.hasPrefix("200") else { continue }
            Terminal.error(Problem("that call should have ended in \(call.expected)"))
            wentAsExpected = false
        }
        return wentAsExpected
    }

    func showLog() throws {
        try gateway.waitForViolations(count: Self.calls.count { !$0.expected.hasPrefix("200") })
        Terminal.print("\n$ pingate violations\n" + (try gateway.run("violations")).trimmed)
    }

    func invite(to proxy: SocketAddress) {
        Terminal.print(
            """

            It stays up, and makes a call every second or so, until you press Ctrl-C.
            The console is at http://\(gateway.admin ?? "")/#/violations?since=15m
            From another terminal:
              cd \(gateway.folder)
              curl -x \(proxy) --cacert ca.pem https://\(DemoBank.genuine)/balance
              pingate probe \(DemoBank.hijacked)
              pingate violations
            """ + (gateway.admin.map { "\n  curl http://\($0)/metrics" } ?? ""))
    }

    /// Most calls pass, and the rest give the console something to show.
    func keepCalling(through proxy: SocketAddress, until interrupts: sigset_t) throws {
        let (caller, usual) = (
            try caller(of: proxy), [DemoBank.genuine, DemoBank.steadyPartner, DemoBank.movedPartner]
        )
        let urls =
            (usual + usual + [DemoBank.hijacked, "tracker.example"]).map { "https://\($0)/" }
            + Self.calls.map(\.url)
        var (interrupts, pause) = (interrupts, timespec(tv_sec: 1, tv_nsec: 0))
        while sigtimedwait(&interrupts, nil, &pause) < 0, let url = urls.randomElement() {
            // Whoever is watching may have changed the rules, or stopped the gateway.
            _ = try? caller.get(url)
        }
    }

    private func caller(of proxy: SocketAddress) throws -> DemoCaller {
        try DemoCaller(proxy: proxy, trusting: Certificate.all(inFile: gateway.folder.resolving("ca.pem")))
    }

    private func indented(_ text: String) -> String {
        text.split(separator: "\n").map { "   " + $0 }.joined(separator: "\n")
    }
}
