// Demo shows the gateway at work on loopback, with nothing to set up. `DemoScript` tells the story, in which
// a `DemoCaller` reaches a `DemoBank` through a `DemoGateway`, which is the real executable.

import Addresses
import Glibc
import PKI
import Support

/// The steps of `pingate demo`, and the words that go with them.
package struct DemoScript {
    private struct Call {
        let story: String
        let url: DemoURL
        /// The status code and its reason phrase.
        let expectedStatus: String

        var shouldPass: Bool { expectedStatus.hasPrefix("200") }
    }

    private static let calls = [
        Call(
            story: "A pinned call, with mutual TLS. The caller holds no key and no pin.",
            url: DemoURL(host: DemoBank.genuine, path: "/balance"), expectedStatus: "200 OK"),
        Call(
            story: "An impostor, with a valid certificate from another trusted CA.",
            url: DemoURL(host: DemoBank.hijacked, path: "/transfer"), expectedStatus: "502 pin-mismatch"),
        Call(
            story: "The bank's own server, whose certificate has expired.",
            url: DemoURL(host: DemoBank.neglected, path: "/balance"), expectedStatus: "502 expired"),
        Call(
            story: "A call without TLS.",
            url: DemoURL(scheme: .http, host: DemoBank.genuine, path: "/balance"),
            expectedStatus: "403 cleartext"),
        Call(
            story: "A path that the rule's `requests` do not allow, however it is spelt.",
            url: DemoURL(host: DemoBank.genuine, path: "/balance/../admin/keys"),
            expectedStatus: "403 request-denied"),
    ]

    /// The services that call while the demo stays up. Each is known by the address that it calls from.
    private static let callers = [
        (name: "billing", address: "127.0.0.1"), (name: "reports", address: "127.0.0.2"),
    ]

    private let bank: DemoBank
    private let gateway: DemoGateway
    private let say: (String) -> Void

    /// Returns whether every call ended as it should. With `staying` it then makes calls until it is interrupted.
    package static func run(staying: Bool, say: @escaping (String) -> Void, complain: (Problem) -> Void)
        throws
        -> Bool
    {
        // These are blocked before any thread starts, so that an interrupt still lets the demo clean up.
        var interrupts = sigset_t()
        for number in [SIGINT, SIGTERM, SIGHUP] { sigaddset(&interrupts, number) }
        sigprocmask(SIG_BLOCK, &interrupts, nil)
        signal(SIGPIPE, SIG_IGN)

        let bank = try DemoBank(withPartners: staying)
        let gateway = try DemoGateway()
        defer { gateway.remove() }
        let script = DemoScript(bank: bank, gateway: gateway, say: say)
        let proxy = try script.startGateway(withPartners: staying)
        let authorities = try Certificate.all(inFile: gateway.folder.resolving("ca.pem"))
        let caller = try DemoCaller(proxy: proxy, trusting: authorities)

        var wentAsExpected = true
        for (number, call) in zip(1..., calls) {
            if try script.make(call, numbered: number, with: caller) { continue }
            complain(Problem("that call should have ended in \(call.expectedStatus)"))
            wentAsExpected = false
        }
        try script.showViolations()
        if staying {
            script.suggestCommands(for: proxy)
            let all = try callers.map {
                try DemoCaller(proxy: proxy, trusting: authorities, from: IPAddress($0.address))
            }
            keepCalling(with: all, until: interrupts)
        }
        return wentAsExpected
    }

    private func rules(withPartners: Bool) -> String {
        let pins = bank.pins.map(\.description).joined(separator: ",\n           ")
        let bankRules = """
            defaults: {action: deny}
            hosts:
              "*.bank.example":
                action: allow
                anchors: [root.pem]
                pins:
                  ca: [\(pins)]
                identity: payments
                requests:
                  - {paths: ["/admin/**"], action: deny}
                  - {methods: [GET]}

            """
        let partnerRules = """
              "*.partner.example":
                action: allow
                anchors: [root.pem]
                pins:
                  ca: [\(pins)]
                  enforce: false
                  expires: \((Timestamp.now + .days(120)).day)
                identity: payments

            """
        let addresses = bank.origins.map { host, endpoints in
            let list = endpoints.map(\.description).joined(separator: ", ")
            return "  \(host): {connect_to: \(endpoints.count == 1 ? list : "[\(list)]")}\n"
        }
        guard withPartners else { return bankRules + addresses.joined() }
        let callers = Self.callers.map { "  \($0.name): {networks: [\($0.address)/32]}\n" }
        return "callers:\n" + callers.joined() + bankRules + partnerRules + addresses.joined()
    }

    /// Returns the address of the gateway's proxy listener.
    private func startGateway(withPartners: Bool) throws -> SocketAddress {
        let rules = rules(withPartners: withPartners)
        let count = withPartners ? "Six" : "Three"
        say("\(count) origins are listening on loopback. The gateway gets an identity and these rules:\n")
        say("$ pingate init\n$ pingate identity import payments payments.pem\n$ cat pingate.yaml")
        say(indented(rules))
        try gateway.run("init")
        // The key goes through a pipe, so that it is never on disk in the clear.
        try gateway.run("identity", "import", "payments", "/dev/stdin", input: bank.clientPEM)
        try gateway.write("root.pem", bank.root.pem)
        try gateway.write("pingate.yaml", "listen: [{proxy: \"127.0.0.1:0\"}]\nadmin: 127.0.0.1:0\n" + rules)
        say("$ pingate serve &")
        return try gateway.serve()
    }

    /// Returns whether the call got the expected status, and reached the bank only if it should have.
    private func make(_ call: Call, numbered number: Int, with caller: DemoCaller) throws -> Bool {
        let countBefore = bank.requestCount
        let (status, body) = try caller.get(call.url)
        say("\n\(number). \(call.story)\n   GET \(call.url)\n   → \(status)\n\(indented(body))")
        let requestsSeen = bank.requestCount - countBefore
        if requestsSeen == 0 { say("   The origin saw no request.") }
        return status == call.expectedStatus && requestsSeen == (call.shouldPass ? 1 : 0)
    }

    private func showViolations() throws {
        try gateway.waitForViolations(count: Self.calls.count { !$0.shouldPass })
        say("\n$ pingate violations\n" + (try gateway.run("violations")).trimmed)
    }

    private func suggestCommands(for proxy: SocketAddress) {
        say(
            """

            It stays up, and makes a few calls a second, until you press Ctrl-C. Besides the two refused above, one
            partner is down, one is slow and fails now and then, and one is served by its standby.
            The console is at http://\(gateway.admin ?? "")/#/partners
            From another terminal:
              cd \(gateway.folder)
              curl -x \(proxy) --cacert ca.pem https://\(DemoBank.genuine)/balance
              pingate probe \(DemoBank.hijacked)
              pingate violations
              pingate usage --identity payments
            """)
        if let admin = gateway.admin { say("  curl http://\(admin)/metrics") }
    }

    /// Most calls pass, and the rest give the console something to show.
    private static func keepCalling(with callers: [DemoCaller], until interrupts: sigset_t) {
        let passing = [
            DemoBank.genuine, DemoBank.steadyPartner, DemoBank.movedPartner, DemoBank.shakyPartner,
        ]
        let failing = [DemoBank.downPartner, DemoBank.downPartner, DemoBank.hijacked, "tracker.example"]
        let hosts = Array(repeating: passing, count: 5).joined() + failing
        let urls = hosts.map { DemoURL(host: $0, path: "/") } + calls.map(\.url)
        var interrupts = interrupts
        var pause = timespec(tv_sec: 0, tv_nsec: 150_000_000)
        while sigtimedwait(&interrupts, nil, &pause) < 0, let url = urls.randomElement() {
            // A failure is no reason to stop: the user may have changed the rules, or stopped the gateway.
            _ = try? callers.randomElement()?.get(url)
        }
    }

    private func indented(_ text: String) -> String {
        text.split(separator: "\n").map { "   " + $0 }.joined(separator: "\n")
    }
}
