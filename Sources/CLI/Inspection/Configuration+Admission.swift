import Addresses
import HTTP
import Policy
import Support
import Upstream

extension Configuration {
    /// What the proxy decides before it connects. Without `caller`, it is for one that the rule's `callers` lets in.
    func admission(to endpoint: Endpoint, scheme: Scheme, as caller: CallerName?) -> Result<
        Admission, Refusal
    > {
        Result { () throws(Refusal) in
            if let caller, callers[caller] == nil {
                throw .blocked(
                    .callerUnknown, "no caller is named \(caller.text.quoted)",
                    going: Destination(endpoint, asker: .caller(caller)),
                    fix: "name one of the top-level `callers`")
            }
            // A probe passes `callers`, and so finds the rule that governs the request after any upgrade.
            let probe = Destination(endpoint, scheme: scheme, asker: .probe(as: nil))
            let rule = try Admission(probe, under: self).rule
            // A token host is closed to callers only, so the request is admitted again as a caller's.
            let handling = scheme == .https ? Self.handling(ofTunnelUnder: rule) : .requests
            let request = Destination(
                endpoint, scheme: scheme, asker: .caller(caller ?? rule.callers?.min()), handling: handling)
            return try Admission(request, under: self)
        }
    }

    /// What the proxy's steps make of one request. Token endpoints that only discovery would show are not known here.
    func clearance(of request: RequestSpellings, under admission: Admission) throws(Refusal)
        -> RequestClearance
    {
        let host = admission.endpoint.host
        let clients = credentials.clients(of: host)
        let clearance = try admission.judge(request, isTokenHost: !clients.isEmpty)
        if !clearance.credentials.isEmpty { try admission.refuseEcho(of: request) }
        for case .stated(let endpoints, _) in clients.map(\.server) {
            try admission.refuse(
                request, ifItMayReach: endpoints.backChannel.filter { $0.endpoint.host == host }.map(\.path))
        }
        return clearance
    }

    /// Why the gateway would not connect to `endpoint` for anyone. Nil if it might.
    func refusalOfEveryConnection(to endpoint: Endpoint) -> Refusal? {
        do {
            // The gateway's own fetches are the least restricted, so whatever refuses one refuses callers too.
            _ = try Admission(Destination(endpoint, asker: .fetch), under: self)
            return nil
        } catch {
            return error
        }
    }

    private static func handling(ofTunnelUnder rule: Rule) -> Destination.Handling {
        if rule.mode == .passthrough { return .passthrough }
        return rule.payload == .bytes ? .bytes : .requests
    }
}
