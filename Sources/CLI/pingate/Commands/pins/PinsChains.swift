import Arguments
import Inspection
import Support

extension Command {
    static let pinsChains = Command(
        "pins chains", summary: "Export the chains seen lately, for `pins test` where there is no journal",
        options: [.seenSince], example: "pingate pins chains > chains.jsonl"
    ) { invocation in
        let history = try invocation.seenChains()
        for line in history.exported { Terminal.print(json: line) }
        guard history.isEmpty else { return .fine }
        Terminal.error(
            "the journal has no chain from that time", hint: "run this where the gateway keeps its state")
        return .no
    }
}
