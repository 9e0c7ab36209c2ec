import Arguments

extension CommandGroup {
    static let keys = CommandGroup(
        "Keys and secrets",
        [
            .initialize, .identityImport, .identityGenerate, .identityRequest, .identityList, .identityShow,
            .identityRemove, .login, .logout,
            .authority, .authorityRotate, .authorityActivate, .authorityRetire,
            .keychainAdd, .keychainSet, .keychainGet, .keychainUpdate, .keychainDelete, .keychainList,
            .keychainStatus,
            .keychainLock, .keychainUnlock, .keychainVerify, .keychainRekey, .keychainEnroll, .keychainExport,
            .keychainImport,
            .keychainSeal, .keychainOpen, .keychainMigrate, .agent, .agentReload,
        ])
}
