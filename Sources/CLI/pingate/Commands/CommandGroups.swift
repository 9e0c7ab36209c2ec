import Arguments

/// Every command, under the heading that help lists it under.
extension CommandGroup {
    static let gateway = CommandGroup(
        "Running the gateway",
        [.demo, .serve, .runProgram, .sidecar, .probe, .backup, .restore, .fleetMove, .fleetJoin])

    static let rules = CommandGroup(
        "Rules and pins",
        [
            .check, .explain, .diff, .rulesLearn, .pinsHash, .pinsLearn, .pinsAccept, .pinsChains, .pinsTest,
            .pinsExport,
        ])

    static let trust = CommandGroup("Certificates", [.verify])

    static let keys = CommandGroup(
        "Keys and secrets",
        [
            .initialize, .identityImport, .identityGenerate, .identityRequest, .identityList, .identityShow,
            .identityRenew, .identityActivate, .identityRollBack, .identityRemove, .login, .logout, .sign,
            .authority, .authorityRotate, .authorityActivate, .authorityRetire,
            .keychainAdd, .keychainSet, .keychainGet, .keychainUpdate, .keychainDelete, .keychainList,
            .keychainStatus,
            .keychainLock, .keychainUnlock, .keychainVerify, .keychainRekey, .keychainEnroll, .keychainExport,
            .keychainImport,
            .keychainSeal, .keychainOpen, .keychainMigrate, .agent, .agentReload,
        ])

    static let journal = CommandGroup(
        "What happened", [.violations, .usageRecord, .journalVerify, .doctor, .audit])
}
