import Addresses
import Arguments
import Policy
import Support
import Trust

extension Command {
    static let pinsLearn = Command(
        "pins learn", summary: "Propose a report-only pin file from the chains that hosts have served",
        operands: ["[HOST…]"], options: [.seenSince, .json],
        example: "pingate pins learn api.bank.example > pins/bank.yaml"
    ) { invocation in
        let configuration = try invocation.configurationBesideOutput()
        let wanted = try invocation.operands.map(Endpoint.init(hostOrURL:)).distinct
        let chains = try invocation.passedChains(in: configuration.state).filter { chain in
            wanted.isEmpty || wanted.contains { $0.host == chain.endpoint.host }
        }
        let proposals = PinProposal.all(from: chains, beside: configuration.rules)
        let text = PinProposal.file(of: proposals, at: .now)
        if invocation.has(.json) {
            Terminal.print(json: ["hosts": proposals.map(\.report), "file": text])
        } else {
            Terminal.print(text)
        }
        for proposal in proposals {
            for caution in proposal.cautions { Terminal.warning(Problem("\(proposal.host): \(caution)")) }
        }
        let missing = wanted.filter { endpoint in !proposals.contains { $0.host == endpoint.host } }
        if wanted.isEmpty, proposals.isEmpty {
            Terminal.error(
                Problem(
                    "the journal has no chain that passed in that time",
                    hint: "send traffic through the gateway, or name the hosts to probe"))
        }
        return proposals.isEmpty || !missing.isEmpty ? .no : .fine
    }
}

extension PinProposal {
    fileprivate var report: JSON {
        [
            "host": host, "leaf": pins.leaf, "ca": pins.ca, "any": pins.any, "needs_backup": needsBackup,
            "suspect_pins": suspectPins, "cautions": cautions,
        ]
    }
}
