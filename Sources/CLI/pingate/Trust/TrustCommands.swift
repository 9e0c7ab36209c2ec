import Arguments

extension CommandGroup {
    static let trust = CommandGroup("Certificates", [.verify])
}
