extension Configuration {
    /// This configuration without the access that `held` takes away. It is what the gateway serves while a
    /// reload is held back, so that a denial never waits for a restart or a signal.
    package func restricted(by held: Configuration) -> Configuration {
        var restricted = self
        restricted.rules = rules.restricted(by: held.rules)
        restricted.callers = callers.restricted(by: held.callers)
        return restricted
    }
}
