import Arguments

extension CommandGroup {
    static let journal = CommandGroup("What happened", [.violations, .journalVerify, .doctor, .audit])
}
