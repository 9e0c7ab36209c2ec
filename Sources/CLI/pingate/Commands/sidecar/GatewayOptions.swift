import Addresses
import Arguments
import Keychain
import PKI
import Sidecar
import Support

/// How `sidecar` and `run` say who is calling, on a listener with `tls`.
extension Option {
    static let callerToken = Option(
        "token-file", "FILE", "A service account's token, read again for each request")
    static let callerCertificate = Option(
        "certificate", "FILE", "A client certificate to present, read again for each connection")
    static let callerKey = Option("key", "FILE", "Its private key, if that is in another file")
}

extension Invocation {
    func route(to gateway: Endpoint, trusting authorityFile: FilePath) throws(Problem) -> GatewayRoute {
        var route = try GatewayRoute(to: gateway, trusting: authorityFile)
        route.login = try value(of: .callerToken).map { path throws(Problem) in
            try ProxyLogin(tokenFile: FilePath(path))
        }
        guard has(.callerCertificate) else {
            guard has(.callerKey) else { return route }
            throw Problem("--key needs --certificate", hint: "add --certificate FILE")
        }
        let files = [value(of: .callerCertificate), value(of: .callerKey)].compactMap(\.self).map {
            FilePath($0)
        }
        route.identity = try FollowedFiles(files) { _ throws(Problem) in
            let (key, chain) = try IdentityParts(readingUnencrypted: files).assembled()
            return Identity(certificate: chain[0], issuers: Array(chain.dropFirst()), signer: key)
        }
        return route
    }
}
