import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS

/// The way out through a parent proxy.
extension OriginConnector {
    /// Asks for each checked address in turn; without any, for the name.
    func connect(through parent: ParentProxy, to addresses: [SocketAddress]?) async throws(Refusal) -> Channel
    {
        let login = try await authorization(for: parent)
        let parentAddresses = try await resolve(parent.endpoint).filter {
            !upstream.addressGuard.isOwnListener($0)
        }
        guard !parentAddresses.isEmpty else {
            throw admission.refusal(
                .denied, .via, "the parent proxy \(parent.endpoint) is the gateway itself",
                fix: LoopGuard.advice)
        }
        var untried = (addresses ?? []).prefix(4)
        while true {
            address = untried.popFirst()
            let target = address?.description ?? self.target.description
            let (channel, _) = try await reach(parentAddresses, named: "the parent proxy \(parent.endpoint)")
            let via = "Via: \(upstream.services.loopGuard.via(for: requester))\r\n"
            channel.output.append(text: "CONNECT \(target) HTTP/1.1\r\nHost: \(target)\r\n\(via)\(login)\r\n")
            channel.flushSoon()
            channel.deadline = deadline.limiting(limits.connectTimeout, from: loop.now)
            let head = try? await channel.responseHead(limits: MessageLimits(limits))
            let status = head?.status
            if let status, status / 100 == 2 { return channel }
            channel.close()
            if status == 502, head?.reason == Fault.loop.rawValue {
                let detail =
                    "the parent proxy \(parent.endpoint) leads back to the gateway; \(LoopGuard.advice)"
                throw .fault(.loop, detail: detail)
            }
            if let status, status >= 500, !untried.isEmpty { continue }
            // A parent that is silent is most likely waiting for that one address.
            hasReachedAddress = status == nil
            let answer = status.map { "answered \($0) to" } ?? "gave no usable answer to"
            let advice = self.advice(onStatus: status, from: parent).map { "; \($0)" } ?? ""
            throw .fault(
                .parentRefused,
                detail: "the parent proxy \(parent.endpoint) \(answer) CONNECT \(target)\(advice)")
        }
    }

    private func advice(onStatus status: Int?, from parent: ParentProxy) -> String? {
        switch status {
        case 407 where parent.login == nil:
            let resolve = parent.resolver == .parent ? ", resolve: parent" : ""
            return "store its password with `pingate keychain set parent/pingate`, and set "
                + "`via: {url: \"http://\(parent.endpoint)\", user: NAME, password: parent/pingate\(resolve)}`"
        case 407:
            return "check the `user` and `password` of the rule's `via`"
        case 403 where parent.resolver == .gateway:
            return "if it admits hosts only by name, set `resolve: parent` under `via`, "
                + "which leaves the address guard to it"
        default:
            return nil
        }
    }

    private func authorization(for parent: ParentProxy) async throws(Refusal) -> String {
        guard let login = parent.login else { return "" }
        do {
            let password = try await upstream.passwords.password(named: login.secret)
            return "Proxy-Authorization: Basic \((Array("\(login.user):".utf8) + password).base64)\r\n"
        } catch {
            throw admission.refusal(
                .credentialUnavailable, .via,
                "the password for the parent proxy \(parent.endpoint) cannot be had: \(error.message)",
                fix: "store it with `pingate keychain set \(login.secret)`")
        }
    }
}
