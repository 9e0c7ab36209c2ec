import Support
import TestSupport

/// A Markdown page's fenced examples.
struct Page {
    struct Example {
        let language: String
        let heading: String
        let line: Int
        var text = ""
    }

    private(set) var examples: [Example] = []

    /// By its path in the project.
    init(_ name: String) throws {
        var heading = ""
        var open = Example?.none
        let lines = try Project.text(of: name).split(separator: "\n", omittingEmptySubsequences: false)
        for (number, line) in zip(1..., lines) {
            if line.trimmed.hasPrefix("```") {
                if let closed = open.take() {
                    examples.append(closed)
                } else {
                    open = Example(
                        language: String(line.trimmed.dropFirst(3)), heading: heading, line: number)
                }
            } else if open != nil {
                open?.text += line + "\n"
            } else if line.hasPrefix("#") {
                heading = line.drop { $0 == "#" }.trimmed
            }
        }
    }
}

extension Project {
    /// The reference and the guides, by their paths in the project.
    static func manualPages() throws -> [String] {
        let paths = try ["docs", "docs/guides"].flatMap { folder in
            try root.resolving(folder).children().map { "\(folder)/\($0.name)" }
        }
        return paths.filter { $0.hasSuffix(".md") }
    }

    static func text(of name: String) throws -> String {
        String(savedText: try root.resolving(name).read(limit: 1 << 22))
    }
}

extension Lab {
    /// The Python that has the system's packages.
    static let systemPython = "/usr/bin/python3"

    /// For commands as people type them: `pingate` is the binary under test, and `python3` the system's.
    func typingEnvironment() throws -> [String: String] {
        try scratch.shell(
            "mkdir -p bin; ln -sf '\(Project.binary)' bin/pingate; ln -sf \(Self.systemPython) bin/python3")
        let path = "\(scratch["bin"]):\(environmentVariable("PATH") ?? ""):/usr/sbin"
        return Self.peerEnvironment.merging(["PATH": path, "HOME": scratch.path.text]) { $1 }
    }
}
