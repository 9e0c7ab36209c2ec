import Addresses
import EventLoop
import HTTP
import PKI
import Policy
import Support
import Telemetry

/// What the records of callers' exchanges and of the gateway's own have in common.
extension Upstream {
    /// Where the traffic under a plan is counted.
    package func account(for plan: RoutePlan) -> TrafficAccount {
        if let known = plan.account { return known }
        let admission = plan.admission
        let caller = admission.destination.caller
        var use = Use(admission.destination.exchangeKind, by: caller?.text, to: admission.endpoint)
        use.identity = admission.identityName
        use.serial = plan.identity?.certificate.serialText
        let made = TrafficAccount(
            for: use,
            partner: meter.partner(under: admission.rule, calledBy: caller),
            isHostReported: admission.isReported)
        plan.account = made
        return made
    }

    /// The same for a connection that is not shared, as a relay's is not.
    package func account(for link: OriginLink) -> TrafficAccount { account(for: link.plan) }

    /// Gives a partner to a record that did not get as far as a plan.
    package func findPartner(of record: inout ExchangeRecord) {
        guard record.partner == nil, let endpoint = record.endpoint else { return }
        record.partner = meter.partner(
            under: configuration.rules.rule(for: endpoint), calledBy: record.caller)
    }
}

extension Trace {
    /// The trace of a request, or of an exchange that has no head to bring one.
    package static func begin(for head: RequestHead?, under settings: MonitoringSettings.Tracing) -> Trace? {
        begin(traceparents: head?.fields.members(ofFieldsNamed: "traceparent") ?? [], under: settings)
    }
}

extension Destination {
    package var exchangeKind: ExchangeKind {
        guard case .caller = asker else { return .gateway }
        return switch handling {
        case .requests: .request
        case .bytes: .bytes
        case .passthrough: .passthrough
        }
    }
}
