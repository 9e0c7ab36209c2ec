import Glibc

extension FilePath {
    /// Without `.`, `..` and doubled slashes. It goes by the text alone, and follows no symbolic link.
    package var normalized: FilePath {
        var kept: [String] = []
        for part in parts where part != "." {
            if part == "..", let last = kept.last, last != ".." {
                kept.removeLast()
            } else {
                kept.append(part)
            }
        }
        return FilePath((isAbsolute ? "/" : "") + kept.joined(separator: "/"))
    }

    /// This path as a file in `folder` would write it.
    package func relative(to folder: FilePath) -> FilePath {
        let own = absolute.normalized.parts
        let base = folder.absolute.normalized.parts
        let shared = zip(own, base).prefix { $0 == $1 }.count
        let steps = [String](repeating: "..", count: base.count - shared) + own.dropFirst(shared)
        return FilePath(steps.joined(separator: "/"))
    }

    /// The file that this path leads to through any symbolic links. Without such a file, the absolute path.
    package var resolved: FilePath {
        guard let real = realpath(text, nil) else { return absolute }
        defer { free(real) }
        return FilePath(String(cString: real))
    }
}
