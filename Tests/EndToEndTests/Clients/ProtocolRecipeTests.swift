import Foundation
import Support
import TestSupport
import Testing

/// The recipes of docs/clients.md for what is more than a request and its response.
struct ProtocolRecipeTests {
    @Test func grpcCallsOfEveryKindArriveWithTheirTrailers() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let served = try lab.root.server(Bank.host)
            _ = try lab.peer(
                "grpc_server.py", String(port), lab.file(served.chainPEM + served.keyPEM), "root.pem")
            let bank = try Bank(in: lab, at: "127.0.0.1:\(port)", recipe: "gRPC")
            #expect(try bank.run() == Bank.greeting)
            try lab.scratch.write("calls.py", Project.text(of: "Tests/Peers/grpc_client.py"))
            #expect(
                try bank.run("pingate run -- python3 calls.py") == #"""
                    status: FAILED_PRECONDITION short by 5 € {'receipt-bin': b'\x00\xff', 'payee': 'acme'}
                    download: 30 OUT_OF_RANGE {'pages': '30'}
                    upload: 3000000
                    both ways: ONE TWO THREE OK
                    cancelled at the server: True
                    at once: 200
                    """#)
        }
    }

    @Test func grpcLogsInOrIsRefusedAndNeverGoesAroundTheGateway() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let served = try lab.root.server(Bank.host)
            _ = try lab.peer(
                "grpc_server.py", String(port), lab.file(served.chainPEM + served.keyPEM), "root.pem")
            let bank = try Bank(
                in: lab, at: "127.0.0.1:\(port)", recipe: "gRPC",
                "callers: {billing: {password: callers/billing}}")
            try lab.succeed("keychain set callers/billing", input: "a+b/c=")
            #expect(try bank.run("pingate run --caller billing -- python3 balance.py") == Bank.greeting)
            // By its address, so that going around would need no resolver.
            try lab.scratch.write(
                "direct.py",
                lab.scratch.read("balance.py").replacing("\(Bank.host):443", with: "127.0.0.1:\(port)"))
            try lab.scratch.write("awkward", "p@ss")
            let outcome = try bank.start(
                "pingate run --caller billing --password-file awkward -- python3 direct.py"
            ).wait()
            #expect(outcome.errors.contains("response code 407"), "\(outcome)")
        }
    }

    @Test func aWebSocketWorksWhereTheOriginAlsoOffersHTTP2() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let echo = try lab.peer("websocket_echo.py", String(port))
            let server = try lab.bankServer(
                """
                location /feed {
                    proxy_pass http://127.0.0.1:\(port); proxy_http_version 1.1;
                    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;
                }
                """)
            let bank = try Bank(in: lab, at: server.address, recipe: "WebSocket")
            // So that an HTTP/2 connection is waiting in the pool.
            try bank.run("pingate run -- curl -sS https://\(Bank.host)/")
            #expect(try bank.run() == "subscribe")
            try lab.scratch.write(
                "large.py",
                """
                import os, websocket
                feed, message = websocket.create_connection("wss://\(Bank.host)/feed"), os.urandom(1 << 20)
                feed.send_binary(message)
                print(feed.recv() == message)
                feed.close()
                """)
            #expect(try bank.run("pingate run -- python3 large.py") == "True")
            try echo.waitWhileRunning(for: "two closes") {
                echo.output == "ready\nclosed 1000\nclosed 1000\n"
            }
            try waitUntil("nginx to log them") { try server.nginx.requests().count == 3 }
            #expect(
                try server.nginx.requests().map { "\($0.line) \($0.status) \($0.client)" } == [
                    "GET / HTTP/2.0 200 CN=payments", "GET /feed HTTP/1.1 101 CN=payments",
                    "GET /feed HTTP/1.1 101 CN=payments",
                ])
        }
    }

    @Test func redisCLIReachesARedisThatRequiresACertificate() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let served = try lab.root.server(Bank.host)
            let identity = try lab.file(served.chainPEM + served.keyPEM)
            let command = """
                redis-server --port 0 --bind 127.0.0.1 --tls-port \(port) --tls-auth-clients yes \
                --tls-cert-file \(identity) --tls-key-file \(identity) --tls-ca-cert-file root.pem
                """
            let redis = lab.keep(try Subprocess(command.components(separatedBy: " "), in: lab.scratch.path))
            try redis.waitWhileRunning(for: "Redis") { redis.output.contains("Ready to accept") }
            let bank = try Bank(in: lab, at: "127.0.0.1:\(port)", recipe: "Redis")
            #expect(try bank.run() == "PONG")
            try bank.run(
                """
                head -c 2000000 /dev/urandom >value; redis-cli -p 6380 -x set ledger <value
                redis-cli -p 6380 get ledger | head -c -1 | cmp - value
                """)
            let direct = try bank.start("redis-cli -p \(port) --tls --cacert root.pem ping").wait()
            #expect(direct.status != 0)
            #expect(!direct.output.contains("PONG"))
        }
    }
}
