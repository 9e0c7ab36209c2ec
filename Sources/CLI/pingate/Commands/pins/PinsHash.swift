import Arguments
import PKI
import Policy
import Support

extension Command {
    static let pinsHash = Command(
        "pins hash", summary: "Print the pin of each certificate, key or signing request in a file",
        operands: ["FILE…"], options: [.json], example: "pingate pins hash bank-ca.pem"
    ) { invocation in
        let found = try invocation.operands.flatMap { operand in
            let file = try KeyFile(reading: .orStandardInput(operand))
            let keys = try PinnedKey.all(in: file)
            for warning in PinnedKey.passedOver(in: file) { Terminal.warning(warning) }
            return keys.map { (file: operand, key: $0) }
        }
        if invocation.has(.json) {
            let reports: [JSON] = found.map { file, key in
                [
                    "pin": key.pin, "file": file, "subject": key.certificate?.subject,
                    "not_after": key.certificate?.notAfter,
                ]
            }
            Terminal.print(json: reports.json)
        } else {
            for (_, key) in found { Terminal.print(key.pin.description) }
        }
        return .fine
    }
}
