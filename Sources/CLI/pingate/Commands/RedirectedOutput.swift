// For commands whose output people redirect into the very files that the command reads.

import Arguments
import Glibc
import Policy
import Support

extension Invocation {
    /// The configuration without the file that the shell has just emptied to hold this command's output.
    func configurationBesideOutput() throws(Problem) -> Configuration {
        try Configuration.read(configFile, with: PinFileSelection(isOutput: \.isStandardOutput)).get()
    }
}

extension FilePath {
    var isStandardOutput: Bool {
        var file = stat()
        var output = stat()
        guard stat(text, &file) == 0, fstat(STDOUT_FILENO, &output) == 0 else { return false }
        return file.st_dev == output.st_dev && file.st_ino == output.st_ino
    }
}
