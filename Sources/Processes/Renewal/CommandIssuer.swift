import Keychain
import Support

/// An operator's program, which reads a PEM request and writes the PEM chain.
package struct CommandIssuer: Issuing {
    private let program: String
    private var run: ProgramRun

    /// `isCancelled` is asked while the program runs, and ends it.
    package init(
        _ words: [String], in folder: FilePath, identity: String, timeout: Duration,
        isCancelled: @escaping () -> Bool
    ) {
        program = words.first ?? ""
        // The shell only changes the folder. The words are its arguments, so none of them is read as a script.
        let command = ["sh", "-c", "cd \"$1\" && shift && exec \"$@\"", "sh", folder.absolute.text] + words
        run = ProgramRun("/bin/sh", as: command, timeout: timeout, isCancelled: isCancelled)
        run.variables = ["PINGATE_IDENTITY=\(identity)"]
    }

    package func certificates(for request: String) throws(Problem) -> [UInt8] {
        let outcome: ProgramRun.Outcome
        do { outcome = try run.run(input: Array(request.utf8)) } catch {
            throw Problem("the command \(program.quoted) \(error)", hint: error.hint)
        }
        guard let failure = outcome.failure else { return outcome.output }
        throw Problem(
            "the command \(program.quoted) \(failure)",
            hint: "try it as the gateway's user, with the output of `pingate identity csr` as its input")
    }
}
