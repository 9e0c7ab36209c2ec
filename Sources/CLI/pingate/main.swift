// The executable. Each command has a folder under Commands, where it reads its arguments, calls a module
// below and prints the result through Output. The supervisor's children are this same executable, started
// with a role in place of a command.

import Arguments
import Glibc
import PKI
import Supervisor
import Support

let program = Program(
    name: "pingate",
    summary: "pingate is an HTTPS egress gateway: it verifies, pins and authenticates outbound connections.",
    groups: [.gateway, .rules, .trust, .keys, .journal],
    about: .pingate)

func run(_ arguments: [String]) -> ExitStatus {
    do {
        if let role = Child.role(in: arguments) {
            try role.run()
            return .fine
        }
        switch try program.parse(arguments) {
        case .help(let text):
            Terminal.print(text)
            return .fine
        case .run(let command, let invocation):
            return try command.run(invocation)
        }
    } catch {
        Terminal.error(error as? Problem ?? Problem("\(error)"))
        return .badInput
    }
}

ignoreSystemOpenSSLSettings()
exit(run(Array(CommandLine.arguments.dropFirst())).rawValue)
