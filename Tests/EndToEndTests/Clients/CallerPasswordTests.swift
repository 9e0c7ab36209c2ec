import Testing

struct CallerPasswordTests {
    @Test
    func aPasswordSavedWithAByteOrderMarkLetsRunsClientIn() async throws {
        try await Lab.run { lab in
            let server = try lab.bankServer()
            let bank = try Bank(
                in: lab, at: server.address, recipe: "Node", "callers: {billing: {password: callers/billing}}"
            )
            try lab.succeed("keychain set callers/billing", input: "\u{FEFF}p@ss\r\n")
            let answer = try bank.run("pingate run --caller billing -- curl -sS https://\(Bank.host)/")
            #expect(answer == Bank.greeting)
        }
    }

    @Test func aPasswordOfTwoLinesStartsNoClient() async throws {
        try await Lab.run { lab in
            let server = try lab.bankServer()
            let bank = try Bank(
                in: lab, at: server.address, recipe: "Node", "callers: {billing: {password: callers/billing}}"
            )
            try lab.succeed("keychain set callers/billing", input: "p@ss\n\n")
            let outcome = try bank.start("pingate run --caller billing -- echo started").wait()
            #expect(outcome.errors.contains("more than one line"))
            #expect(outcome.output.isEmpty)
        }
    }
}
