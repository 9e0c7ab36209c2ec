import Arguments

extension CommandGroup {
    static let gateway = CommandGroup(
        "Running the gateway", [.demo, .serve, .runProgram, .probe, .fleetMove])
}
