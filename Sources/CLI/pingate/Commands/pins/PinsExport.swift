import Arguments
import Inspection
import PinLifecycle
import Policy
import Support

extension Option {
    fileprivate static let exportFormat = Option(
        "format", "FORMAT", "native (the default), plist, android, okhttp or curl")
}

extension Command {
    static let pinsExport = Command(
        "pins export", summary: "Write the pins in force in another format, and say what it cannot express",
        options: [.exportFormat, .json],
        example: "pingate pins export --format android > network_security_config.xml"
    ) { invocation in
        let format: PinExport.Format = try invocation.choice(.exportFormat) ?? .native
        let export = try PinExport(invocation.configurationBesideOutput().rules, as: format, at: .now)
        if invocation.has(.json) {
            Terminal.print(json: [
                "format": format.rawValue, "text": export.text, "losses": export.losses.map(\.report),
            ])
        } else {
            Terminal.print(export.text)
            export.losses.forEach(Terminal.warning)
        }
        return .fine
    }
}
