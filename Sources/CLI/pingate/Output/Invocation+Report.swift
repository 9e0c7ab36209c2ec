import Arguments
import Support

extension Invocation {
    /// Prints the sentence, or with `--json` the object.
    func report(_ sentence: String, _ json: JSON) {
        if has(.json) { Terminal.print(json: json) } else { Terminal.print(sentence) }
    }
}
