import Addresses
import HTTP
import Journal
import Policy
import Support
import Upstream

/// Where a request is going, and whether it may say so on this connection.
extension CallerSession {
    func knownTarget(of head: RequestHead) -> Target? {
        lastTarget?.fits(head, generation: worker.upstream.generation) == true ? lastTarget : nil
    }

    func target(of head: RequestHead) async throws(Rejection) -> Target {
        if let standingRefusal { throw standingRefusal }
        let (endpoint, scheme) = try requested(by: head)
        let login =
            switch routingMode {
            case .open, .baseURL: head.proxyAuthorization.flatMap(CallerLogin.init)
            case .tunnel, .transparent: self.login
            }
        let generation = worker.upstream.generation
        let caller: Caller?
        do { caller = try await admit(login, going: endpoint) } catch {
            throw .refused(error)
        }
        let destination = destination(endpoint, scheme: scheme, for: caller?.name)
        let target = Target(destination, of: head, caller: caller, login: login, generation: generation)
        if case .tunnel = routingMode {
            if head.form != .origin, !endpoint.isNamed(by: head.authority) {
                throw .refused(
                    .fronting("URL", String(decoding: head.authority, as: UTF8.self), in: destination))
            }
            if let host = head.host, !target.hasFittingHost {
                throw .refused(.fronting("Host", String(decoding: host, as: UTF8.self), in: destination))
            }
            reportIfUnlisted(destination)
        } else if let report = worker.upstream.report(forGoingTo: destination) {
            target.reports = [report]
        }
        // Outside a tunnel each request brings its own token, which may have expired since the last.
        if login?.token != nil, self.login == nil { return target }
        let kept = worker.targets.share(target, of: head, keepingUpTo: worker.limits.cacheEntries)
        lastTarget = kept
        return kept
    }

    func requested(by head: RequestHead) throws(Rejection) -> (endpoint: Endpoint, scheme: Scheme) {
        switch (head.form, routingMode) {
        case (.authority, .open): return (try Endpoint(authority: head.authority, defaultPort: nil), .https)
        case (.origin, .baseURL(let endpoint)): return (endpoint, .https)
        case (_, .baseURL):
            throw .malformed(MessageError("this port is a base URL and no proxy: send it only a path"))
        case (.authority, _): throw .malformed(MessageError("CONNECT cannot be sent inside a tunnel"))
        case (_, .tunnel(let endpoint, let scheme)): return (endpoint, scheme)
        case (.absolute(let scheme), _):
            return (try Endpoint(authority: head.authority, defaultPort: scheme.defaultPort), scheme)
        case (.origin, .transparent(let port)):
            let named = try Endpoint(authority: head.host ?? [], defaultPort: 80)
            return (Endpoint(host: named.host, port: port ?? named.port), .http)
        case (.origin, .open):
            throw .malformed(
                MessageError("this is a proxy: set HTTPS_PROXY to it, or send CONNECT or a full URL"))
        }
    }
}

extension Refusal {
    static func fronting(_ place: String, _ name: String?, in destination: Destination) -> Refusal {
        // A caller may have put a whole URL there, whose login and query must not reach a record.
        let authority = name?.utf8.prefix { !"/?#".utf8.contains($0) }
        let host = authority?.split(separator: UInt8(ascii: "@"), omittingEmptySubsequences: false).last
        let shown = host.map { String(decoding: $0, as: UTF8.self).quoted } ?? "nothing"
        let detail =
            "the tunnel was opened to \(destination.endpoint), but the \(place) inside it names \(shown)"
        return .blocked(
            .hostFronting, detail, going: destination,
            fix: "open a tunnel to the host that the request is for")
    }
}

extension Endpoint {
    fileprivate init(authority: ArraySlice<UInt8>, defaultPort: UInt16?) throws(Rejection) {
        do throws(Problem) {
            let text = String(decoding: authority, as: UTF8.self)
            guard
                authority.first == UInt8(ascii: "[")
                    || authority.count(where: { $0 == UInt8(ascii: ":") }) < 2
            else {
                throw Problem("an IPv6 address needs brackets")
            }
            try self.init(parsing: text, defaultPort: defaultPort)
        } catch {
            throw .malformed(MessageError(error.message))
        }
    }

    /// A missing port fits any, since clients often leave it out. Only ASCII fits, because an origin might
    /// map other spellings to some other name than the gateway does.
    func isNamed(by authority: ArraySlice<UInt8>) -> Bool {
        if host.address == nil, authority.starts(with: host.text.utf8) {
            let rest = authority.dropFirst(host.text.utf8.count)
            let hasPort = rest.first == UInt8(ascii: ":") && rest.dropFirst().elementsEqual(String(port).utf8)
            if rest.isEmpty || hasPort { return true }
        }
        return authority.allSatisfy { $0 < 0x80 }
            && (try? Endpoint(authority: authority, defaultPort: port)) == self
    }
}

extension HostName {
    func isNamed(by serverName: String) -> Bool {
        serverName == text
            || (serverName.utf8.allSatisfy { $0 < 0x80 } && (try? HostName(parsing: serverName)) == self)
    }
}
