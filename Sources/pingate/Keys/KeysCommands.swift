import Arguments

extension CommandGroup {
    static let keys = CommandGroup("Keys and secrets", [])
}
