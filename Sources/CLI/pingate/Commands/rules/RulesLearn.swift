import Arguments
import Inspection
import Installation
import Journal
import Policy
import Support

extension Option {
    fileprivate static let reachedSince = Option(
        "since", "WHEN", "Use calls since a time ago, a day or an RFC 3339 time (default: the whole record)")
}

extension Command {
    static let rulesLearn = Command(
        "rules learn", summary: "Propose an allow-list of hosts and callers from the usage record",
        options: [.reachedSince, .json], example: "pingate rules learn > allowed.yaml"
    ) { invocation in
        let configuration = try invocation.configurationBesideOutput()
        var filter = UsageFilter()
        filter.since = try invocation.time(in: .reachedSince)
        let usage = try invocation.site().usage(matching: filter, summedOver: .allTime)
        let list = AllowList(of: usage, under: configuration)
        invocation.report(list.text, list.json)

        for host in list.leftOut {
            Terminal.note("note: \(host) is left out, since the rules now refuse the calls that it got")
        }
        if list.unlistedRequests > 0 {
            Terminal.warning(
                "the list is incomplete: the record lacks the host of \(list.unlistedRequests.counting("request"))",
                hint: "`pingate usage` shows which caller reached too many hosts; give it a wildcard")
        }
        guard list.isEmpty else { return .fine }
        Terminal.error(
            "the usage record has no call to allow",
            hint: "send traffic through the gateway under `action: report`, and leave `monitoring.usage` on")
        return .no
    }
}
