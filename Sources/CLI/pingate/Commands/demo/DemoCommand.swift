import Arguments
import Demo

extension Option {
    fileprivate static let stay = Option(
        "stay", nil, "Keep it running, with calls for the console to show, until interrupted")
}

extension Command {
    static let demo = Command(
        "demo", summary: "See the main job done on loopback, with nothing to set up", options: [.stay],
        example: "pingate demo"
    ) { invocation in
        let wentAsExpected = try DemoScript.run(
            staying: invocation.has(.stay), say: Terminal.print, complain: Terminal.error)
        return wentAsExpected ? .fine : .no
    }
}
