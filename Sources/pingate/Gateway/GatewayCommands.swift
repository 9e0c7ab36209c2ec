import Arguments

extension CommandGroup {
    static let gateway = CommandGroup("Running the gateway", [.serve, .probe])
}
