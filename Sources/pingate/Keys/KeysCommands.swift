import Arguments

extension CommandGroup {
    static let keys = CommandGroup(
        "Keys and secrets", [.initialize, .identityImport, .identityList, .identityShow, .identityRemove])
}
