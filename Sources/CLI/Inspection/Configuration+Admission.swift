import Addresses
import HTTP
import Policy
import Support
import Upstream

extension Configuration {
    /// What the proxy decides before it connects, for a caller that the rule's `callers` lets in.
    func admissionOfAnyCaller(to endpoint: Endpoint, scheme: Scheme) -> Result<Admission, Refusal> {
        Result { () throws(Refusal) in
            // A probe passes `callers`, and so finds the rule that governs the request after any upgrade.
            let probe = Destination(endpoint, scheme: scheme, asker: .probe(as: nil))
            let rule = try Admission(probe, under: self).rule
            // A token host is closed to callers only, so the request is admitted again as a caller's.
            let handling = scheme == .https ? Self.handling(ofTunnelUnder: rule) : .requests
            let request = Destination(
                endpoint, scheme: scheme, asker: .caller(rule.callers?.first), handling: handling)
            return try Admission(request, under: self)
        }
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
