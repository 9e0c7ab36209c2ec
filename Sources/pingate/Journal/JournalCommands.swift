import Arguments

extension CommandGroup {
    static let journal = CommandGroup("What happened", [.violations, .doctor])
}
