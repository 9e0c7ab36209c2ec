import Arguments
import Inspection
import Support

extension Command {
    static let doctor = Command(
        "doctor",
        summary: "Look for what puts keys at risk on this machine, and show the sandbox's true state",
        options: [.json], example: "pingate doctor"
    ) { invocation in
        let config = invocation.configFile
        let diagnosis = try Diagnosis(ofGatewayAt: config)
        if !diagnosis.configurationLoads {
            Terminal.warning(
                "\(config) does not load, so some files may go unexamined", hint: "run `pingate check`")
        }
        if invocation.has(.json) {
            Terminal.print(json: diagnosis.json)
        } else {
            Terminal.print(table: diagnosis.rows)
        }
        return diagnosis.isSafe ? .fine : .no
    }
}
