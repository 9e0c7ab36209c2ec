import Arguments
import Credentials
import EventLoop
import HTTP
import Installation
import Keychain
import Policy
import Support
import Upstream

extension Command {
    static let sign = Command(
        "sign", summary: "Sign a sample request, and show what was signed and the fields that it gets",
        operands: ["CREDENTIAL", "URL"], options: SampleRequest.options + [.json],
        example: "pingate sign seal https://api.bank.example/v1/payments --body payment.json"
    ) { invocation in
        KeychainSite.guardMemory()
        let configuration = try Configuration.load(invocation.configFile)
        let credential = try configuration.credential(named: invocation.operands[0])
        guard let settings = credential.signature else {
            throw Problem(
                "the credential \(credential.name.quoted) is no signature", at: credential.place,
                hint: "name one with `type: signature`")
        }
        let sample = try SampleRequest(invocation, signedBy: settings, under: configuration)
        if sample.credentials?.contains(credential.name) == false {
            Terminal.warning(
                "the rules do not give \(credential.name.quoted) to a caller's request like this one",
                hint: "add it to `credential` in the host's rule, or name the caller with --caller")
        }
        var request = sample.signable
        let keychain = try asProblem { try KeychainSite(configuration).service() }
        let vault = CredentialVault(keychain: keychain, logins: keychain)
        let loop = try configuration.upstream(identities: keychain).loop
        var failure: Problem?
        loop.run {
            do throws(Problem) {
                let signer = try await vault.signer(for: settings, on: loop)
                do throws(SigningFailure) { try signer.sign(&request) } catch { failure = error.problem }
            } catch {
                failure = error
            }
        }
        if let failure {
            Terminal.error(failure)
            return .no
        }
        if invocation.has(.json) {
            Terminal.print(json: request.json)
        } else {
            Terminal.print(request.report)
        }
        return .fine
    }
}

extension Configuration {
    func credential(named name: String) throws(Problem) -> Credential {
        if let credential = credentials[name] { return credential }
        throw Problem(
            "no credential is named \(name.quoted)",
            hint: name.nearest(among: credentials.names).map { "did you mean \($0.quoted)?" }
                ?? "define it under `credentials` in \(file)")
    }
}

extension SignableRequest {
    /// The fields that the gateway sets, in place of any from the caller.
    private var addedFields: [(name: String, value: String)] {
        [("Host", edits.host ?? "")]
            + edits.fields.map { ($0.name, String(decoding: $0.value, as: UTF8.self)) }
    }

    fileprivate var report: String {
        let sections = texts.map {
            "# \($0.title) (\($0.bytes.count) bytes)\n\(String(decoding: $0.bytes, as: UTF8.self))\n"
        }
        return (sections + ["# fields"] + addedFields.map { "\($0.name): \($0.value)" }).joined(
            separator: "\n")
    }

    fileprivate var json: JSON {
        let signed = texts.map { text -> JSON in
            [
                "title": text.title, "text": String(decoding: text.bytes, as: UTF8.self),
                "base64": text.bytes.base64,
            ]
        }
        return ["signed": signed, "fields": JSON.object(addedFields.map { ($0.name, .string($0.value)) })]
    }
}
