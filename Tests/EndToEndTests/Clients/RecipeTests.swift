import Foundation
import Support
import TestSupport
import Testing

/// The recipes of docs/clients.md, as they are written there.
struct RecipeTests {
    @Test(arguments: [
        "curl", "curl without `run`", "SOCKS", "Python requests", "Python httpx", "Node", "Java",
    ])
    func aClientReachesTheBankUnderTheGatewaysIdentity(recipe: String) async throws {
        try await Lab.run { lab in
            let server = try lab.bankServer()
            let bank = try Bank(in: lab, at: server.address, recipe: recipe)
            #expect(try bank.run() == Bank.greeting)
            #expect(try server.nginx.requests().map(\.client) == ["CN=payments"])
        }
    }

    @Test(arguments: ["1.1", "2"], [false, true])
    func curlSendsALargeBodyInEitherVersionToEither(version: String, originHasHTTP2: Bool) async throws {
        try await Lab.run { lab in
            let echo = try lab.origin(nil)
            let server = try lab.bankServer("location /echo { proxy_pass http://\(echo.address); }")
            let bank = try Bank(in: lab, at: originHasHTTP2 ? server.address : server.nginx.address)
            let spoken = try bank.run(
                """
                head -c 900000 /dev/urandom >sent
                pingate run -- curl -sS --http\(version) --data-binary @sent -o received -w '%{http_version}' \
                    https://\(Bank.host)/echo
                cmp sent received
                """)
            #expect(spoken == version)
            #expect(
                try server.nginx.requests().map(\.line) == [
                    "POST /echo HTTP/\(originHasHTTP2 ? "2.0" : "1.1")"
                ])
        }
    }

    @Test func clientsLogInWithThePasswordThatRunGivesThem() async throws {
        try await Lab.run { lab in
            let server = try lab.bankServer()
            let bank = try Bank(
                in: lab, at: server.address, recipe: "Node", "callers: {billing: {password: callers/billing}}"
            )
            try lab.succeed("keychain set callers/billing", input: "p@ss:w/rd 100%\n")
            let url = "https://\(Bank.host)/"
            let clients = [
                "curl -sS \(url)", "node balance.mjs",
                "python3 -c 'import requests; print(requests.get(\"\(url)\").text)'",
                "python3 -c 'import httpx; print(httpx.get(\"\(url)\").text)'",
            ]
            for client in clients {
                #expect(try bank.run("pingate run --caller billing -- " + client) == Bank.greeting)
            }
            try lab.scratch.write("wrong", "guess")
            for login in ["", "--caller billing --password-file wrong"] {
                #expect(try bank.start("pingate run \(login) -- " + clients[0]).wait().errors.contains("407"))
            }
            #expect(try server.nginx.requests().count == clients.count)
        }
    }

    @Test func gitClonesAndPushes() async throws {
        try await Lab.run { lab in
            let backend = try lab.origin(
                nil,
                script: #"""
                    import os, subprocess
                    path, _, query = target.partition("?")
                    variables = dict(
                        os.environ, GIT_PROJECT_ROOT="\#(lab.scratch["served"])", GIT_HTTP_EXPORT_ALL="1",
                        REMOTE_USER="payments", REQUEST_METHOD=method, PATH_INFO=path, QUERY_STRING=query,
                        CONTENT_TYPE=field("Content-Type") or "", GIT_PROTOCOL=field("Git-Protocol") or "")
                    answer = subprocess.check_output(["git", "http-backend"], env=variables, input=body().encode("latin-1"))
                    send("HTTP/1.1 200 OK\r\nConnection: close\r\n" + answer.decode("latin-1"))
                    close()
                    """#)
            let server = try lab.bankServer(
                "client_max_body_size 0; location /statements.git { proxy_pass http://\(backend.address); }")
            let bank = try Bank(in: lab, at: server.address, recipe: "git")
            let commit = "git add . && git -c user.name=a -c user.email=a@a.test commit -qm"
            try bank.run(
                """
                git init -q -b main first; (cd first; echo 100 >march; \(commit) March)
                git clone -q --bare first served/statements.git
                """)
            try bank.run()
            #expect(try lab.scratch.read("statements/march") == "100\n")
            // Past http.postBuffer, so that the pack is sent without a length.
            let pushed = try bank.run(
                """
                cd statements; head -c 1200000 /dev/urandom >april; \(commit) April
                pingate run --config ../pingate.yaml -- git push -q; git rev-parse HEAD
                """)
            #expect(try bank.run("git -C served/statements.git rev-parse main") == pushed)
        }
    }

    @Test func eachEventArrivesBeforeTheNextIsSent() async throws {
        try await Lab.run { lab in
            let source = try lab.origin(
                nil,
                script: #"""
                    send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
                    for count in range(3):
                        send(f"data: {count}\n\n"); wait(str(count))
                    close()
                    """#)
            let server = try lab.bankServer(
                "location /events { proxy_pass http://\(source.address); proxy_buffering off; }")
            let client = try Bank(in: lab, at: server.address, recipe: "Server-sent events").start()
            for count in 0..<3 {
                try client.waitWhileRunning(for: "event \(count)") {
                    client.output.hasSuffix("data: \(count)\n\n")
                }
                try source.release(String(count))
            }
            #expect(try client.wait().status == 0)
        }
    }
}
