import Glibc
import Keychain
import Support

/// Reads secrets from a file or from the terminal. They never come as arguments, which other users can see.
package enum Prompt {
    private static let controlC: UInt8 = 3

    /// Reads one line without echo. Nil if there is no terminal to ask on.
    package static func secret(_ question: String) -> Secret? {
        let terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY)
        guard terminal >= 0 else { return nil }
        defer { close(terminal) }
        var before = termios()
        guard tcgetpgrp(terminal) == getpgrp(), tcgetattr(terminal, &before) == 0 else { return nil }
        var quiet = before
        // Ctrl-C is read as the end of the line, so that echo is back on before it takes effect.
        quiet.c_lflag = before.c_lflag & ~tcflag_t(ECHO | ISIG) | tcflag_t(ICANON)
        withUnsafeMutableBytes(of: &quiet.c_cc) { $0[Int(VEOL)] = controlC }
        tcsetattr(terminal, TCSANOW, &quiet)
        try? Descriptor(terminal).write(Array("\(question.printable): ".utf8))
        let line = Secret(capacity: 4096) { max(0, read(terminal, $0.baseAddress, $0.count)) }
        tcsetattr(terminal, TCSANOW, &before)
        Descriptor(terminal).writeLine("")
        guard line.withBytes(\.last) != controlC else {
            raise(SIGINT)
            return nil
        }
        return line.asSavedLine
    }

    /// The line in `file`, or else what is typed. A secret that `isNew` is typed twice. `hint` tells a user
    /// who has no terminal how to name a file.
    package static func secret(_ what: String, in file: FilePath?, hint: String, isNew: Bool = false)
        throws(Problem) -> Secret
    {
        if let file { return try Secret.contents(of: file).asSavedLine }
        guard let typed = secret(what.prefix(1).uppercased() + what.dropFirst()) else {
            throw Problem("the \(what) is needed, and there is no terminal to ask on", hint: hint)
        }
        guard !isNew || secret("Once more") == typed else {
            throw Problem("the two differ", hint: "try again")
        }
        return typed
    }
}
