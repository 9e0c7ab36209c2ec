import Support

extension Problem {
    /// As `--json` gives an error or a warning.
    package var report: JSON { ["message": message, "file": place?.file, "line": place?.line, "hint": hint] }
}

extension Int {
    /// `1 host`, `2 hosts`.
    package func counting(_ noun: String) -> String { "\(self) \(noun)\(self == 1 ? "" : "s")" }
}
