import Foundation
import PKI
import Support
import TestSupport
import Testing

struct RunTests {
    @Test func theProgramsStreamsWordsAndEndingAreItsOwn() async throws {
        try await Lab.run { lab in
            _ = try lab.gateway("")
            let echo = try lab.scratch.pingate(
                "run", "sh", "-c", #"cat; echo "$@" >&2; exit 7"#, "sh", "--help", "--config", "a b",
                input: [0xFF, 0])
            #expect(echo.status == 7)
            #expect(echo.outputBytes == [0xFF, 0])
            #expect(echo.errors == "--help --config a b\n")
            #expect(try lab.scratch.pingate("run", "--", "sh", "-c", "kill -USR1 $$").status == 128 + SIGUSR1)
            let missing = try lab.scratch.pingate("run", "--", "no-such-program")
            #expect(missing.status == 127)
            #expect(missing.errors.contains("hint:"))
            #expect(try lab.scratch.pingate("run", "--", "./ca.pem").status == 126)
        }
    }

    @Test func aSignalReachesTheProgramAndNothingIsLeftBehind() async throws {
        try await Lab.run { lab in
            _ = try lab.gateway("")
            let temporary = try Scratch()
            let script = "trap 'exit 3' TERM; echo up; while :; do sleep 0.05; done"
            let process = try Subprocess(
                [Project.binary.text, "run", "--", "sh", "-c", script], in: lab.scratch.path,
                environment: ["TMPDIR": temporary.path.text])
            try process.waitWhileRunning(for: "the program") { process.output == "up\n" }
            #expect(try temporary.path.children().count == 1)
            process.send(signal: SIGTERM)
            #expect(try process.wait().status == 3)
            #expect(try temporary.path.children().isEmpty)
        }
    }

    @Test func theProgramDoesNotStartWithoutAGatewayOrItsCA() async throws {
        try await Lab.run { lab in
            func expectRefusal(_ options: String, saying words: String) throws {
                let outcome = try lab.command("run \(options) -- touch started")
                #expect(outcome.status == 2, "\(outcome)")
                #expect(outcome.errors.contains(words), "\(outcome)")
                #expect(outcome.errors.contains("hint:"))
                #expect(!lab.scratch["started"].exists)
            }
            try expectRefusal("", saying: "pingate.yaml does not exist")
            let gateway = try lab.idleGateway()
            try gateway.configure("callers: {batch: {networks: [127.0.0.1]}}")
            try expectRefusal("", saying: "no gateway is listening on 127.0.0.1:\(gateway.port)")
            try gateway.start()
            try expectRefusal("--ca absent.pem", saying: "absent.pem")
            try expectRefusal("--caller bach", saying: "did you mean \"batch\"?")
            try expectRefusal("--caller batch", saying: "has no `password`")
            try expectRefusal("--password-file ca.pem", saying: "needs --caller")
        }
    }

    @Test func aClientKeepsTheRootsAndOptionsThatItHad() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway("")
            let elsewhere = try Scratch()
            let own = try Issued.root("Own").certificate
            let outcome = try elsewhere.pingate(
                "run", "--proxy", "http://127.0.0.1:\(gateway.port)/", "--ca", lab.scratch["ca.pem"].text,
                "--",
                "sh", "-c",
                #"cp "$PIP_CERT" pip.pem; cp "$SSL_CERT_FILE" all.pem; echo "$JAVA_TOOL_OPTIONS""#,
                environment: [
                    "PIP_CERT": try elsewhere.write("own.pem", own.pem).text, "JAVA_TOOL_OPTIONS": "-Xmx1g",
                    "SSL_CERT_FILE": lab.scratch["root.pem"].text, "NO_PROXY": ".corp.test",
                ])
            let authority = try Certificate.all(inFile: lab.scratch["ca.pem"])
            #expect(try Certificate.all(inFile: elsewhere["pip.pem"]) == authority + [own])
            #expect(try Certificate.all(inFile: elsewhere["all.pem"]) == authority + [lab.root.certificate])
            #expect(outcome.output.hasPrefix("-Xmx1g "))
            #expect(outcome.output.contains("=corp.test|*.corp.test "))
        }
    }

    @Test func aBundleKeepsItsTrustSettingsAndWhateverIsLeftOutGetsAWarning() async throws {
        try await Lab.run { lab in
            _ = try lab.gateway("")
            try lab.scratch.shell(
                """
                openssl x509 -in root.pem -addtrust serverAuth -out marked.pem
                (cat marked.pem; openssl x509 -in root.pem -pubkey -noout) > own.pem
                openssl x509 -in root.pem -outform DER -out own.der
                (cat ca.pem; openssl x509 -in ca.pem -pubkey -noout) > given.pem
                """)
            let script = #"cp "$PIP_CERT" pip.pem; cp "$(dirname "$PIP_CERT")/roots.jks" ."#
            let outcome = try lab.scratch.pingate(
                "run", "--ca", "given.pem", "--", "sh", "-c", script,
                environment: [
                    "SSL_CERT_FILE": "marked.pem", "PIP_CERT": "own.pem", "AWS_CA_BUNDLE": "own.pem",
                    "GIT_SSL_CAINFO": "own.der",
                ])
            #expect(outcome.status == 0, "\(outcome)")
            #expect(
                try lab.scratch.read("pip.pem") == lab.scratch.read("ca.pem") + lab.scratch.read("marked.pem")
            )
            let store = try lab.scratch["roots.jks"].read(limit: 1 << 20)
            #expect(store.firstRange(of: lab.root.certificate.der) != nil)
            let warned = outcome.errors.matches(of: /warning: \S*?([a-z.]+)(?::\d+)?: passed over/).map {
                String($0.1)
            }
            #expect(warned == ["given.pem", "own.der", "own.pem"], "\(outcome)")
        }
    }

    @Test func nodesOwnModulesGoThroughTheGatewayUnlessExempt() async throws {
        try await Lab.run { lab in
            let secure = try lab.origin()
            let plain = try lab.origin(nil, script: "respond(target)")
            _ = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: \(secure.address)}
                  b.test: {connect_to: \(plain.address), transport: {cleartext: true}}
                  c.test: {action: deny}
                """)
            try lab.scratch.write(
                "all.mjs",
                """
                import http from 'http'; import https from 'https';
                const get = (module, url) => new Promise((done) =>
                  module.get(url, (answer) => answer.on('data', (data) => done(`${data}`)))
                    .on('error', (error) => done(error.message.includes('403 denied') && 'refused')));
                console.log(await get(https, 'https://a.test/'), await get(http, 'http://b.test/one'),
                  await (await fetch('http://b.test/two')).text(), await get(https, 'https://c.test/'),
                  await get(http, 'http://\(plain.address)/direct'));
                """)
            let outcome = try lab.command("run node all.mjs", environment: ["NO_PROXY": "127.0.0.1"])
            #expect(outcome.output == "ok /one /two refused /direct\n", "\(outcome)")
        }
    }
}
