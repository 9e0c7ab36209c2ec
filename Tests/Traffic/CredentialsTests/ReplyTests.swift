import Policy
import Support
import TestSupport
import Testing

@testable import Credentials

struct ReplyTests {
    /// 1994-11-06T08:49:00Z.
    private static let now = Timestamp(seconds: 784_111_740)

    private static func webToken(_ claims: String, algorithm: String = "ES256") -> String {
        "\(#"{"alg":"\#(algorithm)"}"#.utf8.base64URL).\(claims.utf8.base64URL).c2ln"
    }

    private func reply(_ body: String, status: Int = 200, retryAfter: String? = nil) throws -> Reply {
        Reply(
            from: try OAuthURL(parsing: "https://auth.test/token?tenant=1"), status: status,
            body: Array(body.utf8),
            retryAfter: retryAfter, asked: Self.now, secrets: ["hush/hush"])
    }

    @Test(arguments: [
        #"{"access_token":"t","token_type":"Bearer","expires_in":100}"#,
        #"{"access_token":"t","token_type":"bEARER","expires_in":"100","scope":["a"],"refresh_token":null}"#,
        "\u{FEFF}" + #"{"access_token":"t","expires_in":100.0,"more":{"a":[[[[[1e999]]]]]}}"#,
        "access_token=t&token_type=bearer&expires_in=100\n",
        #"{"access_token":"\#(webToken(#"{"exp":784111840}"#))"}"#,
        #"{"access_token":"\#(webToken(#"{"exp":784119999}"#))","expires_in":100}"#,
    ])
    func tokensAreTakenAsServersSendThem(body: String) throws {
        let token = try AccessToken(in: reply(body))
        #expect(token.renewAt == Self.now + .seconds(75))
        #expect(token.expires == Self.now + .seconds(90))
    }

    @Test(arguments: ["null", "0", "-1", "\"nan\"", "\"soon\""])
    func aTokenWithoutALifetimeServesUntilItIsRefused(lifetime: String) throws {
        #expect(
            try AccessToken(in: reply(#"{"access_token":"t","expires_in":\#(lifetime)}"#)).expires
                == .distantFuture)
    }

    @Test(arguments: [
        #"{"access_token":"hush\r\nX: 1"}"#, #"{"access_token":"hush","token_type":"DPoP"}"#,
        #"{"accessToken":"hush"}"#, #"{"access_token":"hush"#,
    ])
    func anUnusableAnswerIsNotQuoted(body: String) throws {
        let answer = try reply(body)
        let failure = #expect(throws: RetryableFailure.self) { try AccessToken(in: answer) }
        #expect(failure?.problem.message.contains("hush") == false)
    }

    @Test(arguments: [
        (200, #"{"error":"bad_code"}"#, "200: bad_code"),
        (
            400, #"{"error":"invalid_client","error_description":"not hush\/hush"}"#,
            "400: invalid_client: not *********"
        ),
        (502, "<h1>Bad\r\n gateway\u{1B}</h1>", #"502: <h1>Bad gateway\u{1B}</h1>"#),
        (500, #"{"access_token":"t"}"#, "500"),
    ])
    func aFailureSaysWhatTheServerSaid(status: Int, body: String, said: String) throws {
        let answer = try reply(body, status: status)
        let failure = #expect(throws: RetryableFailure.self) { try answer.requireSuccess() }
        #expect(failure?.problem.message == "https://auth.test/token answered \(said)")
    }

    @Test func retryAfterIsSecondsOrADateWithinAnHour() throws {
        let delays = try ["7", "Sun, 06 Nov 1994 08:49:37 GMT", "999999", "99999999999", "soon"].map {
            try reply("", status: 429, retryAfter: $0).retryAfter
        }
        #expect(delays == [.seconds(7), .seconds(37), .hours(1), .hours(1), nil])
    }

    @Test func damagedAnswersNeverTrap() throws {
        var generator = SeededGenerator(seed: 7)
        let sound = Array(
            #"{"access_token":"a\u00e9\ud83d\ude00","k\u0041\n":[{"x":-1.5e3}],"expires_in":1e18}"#.utf8)
        var usable = 0
        for _ in 0..<3000 {
            var body = sound
            for _ in 0..<2 {
                body[.random(in: body.indices, using: &generator)] =
                    Array("\\\"u0-e.{[d9\0\u{FF}".utf8).randomElement(using: &generator) ?? 0
            }
            let answer = Reply(
                from: try OAuthURL(parsing: "https://a.test"), status: 200, body: body, asked: .now)
            if answer.members.seconds("expires_in") != nil { usable += 1 }
            _ = try? AccessToken(in: answer)
        }
        #expect(usable > 0)
    }

    @Test(
        arguments: [
            ("", "", nil), (#""iss":"https://id.test""#, #""iss":"https://evil.test""#, "is from"),
            (#""aud":"acme""#, #""aud":"other""#, "another client"),
            (#""aud":"acme""#, #""aud":["acme","other"]"#, "another client"),
            (#""aud":"acme""#, #""aud":["acme","other"],"azp":"acme""#, nil),
            (#""nonce":"n""#, #""nonce":"m""#, "nonce"), ("784112000", "784111000", "is valid from"),
            ("784111700", "784119000", "is valid from"), (#""sub":"ann","#, "", "malformed"),
        ] as [(String, String, String?)])
    func theIDTokenIsChecked(original: String, changed: String, fault: String?) {
        let sound =
            #"{"iss":"https://id.test","sub":"ann","aud":"acme","nonce":"n","iat":784111700,"exp":784112000}"#
        let claims = original.isEmpty ? sound : sound.replacing(original, with: changed)
        func check(algorithm: String) -> String {
            do throws(RetryableFailure) {
                let token = Self.webToken(claims, algorithm: algorithm)
                return try IDToken(token, from: "https://id.test", for: "acme", nonce: "n", at: Self.now)
                    .subject
            } catch {
                return error.problem.message
            }
        }
        #expect(check(algorithm: "RS256").contains(fault ?? "ann"))
        #expect(check(algorithm: "none") != "ann")
    }

    @Test func aNewerOrDamagedLoginIsRefused() {
        let messages = [#"{"version":2}"#, #"{"version":1}"#].map { stored in
            #expect(throws: Problem.self) { try OAuthLogin(stored: Array(stored.utf8)) }?.message
        }
        #expect(messages == ["a newer pingate stored the login", "the stored login cannot be read"])
    }
}
