import Arguments

extension CommandGroup {
    static let rules = CommandGroup(
        "Rules and pins", [.check, .explain, .pinsHash, .pinsLearn, .pinsTest, .pinsExport])
}
