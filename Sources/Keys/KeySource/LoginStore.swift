import Support

/// Where the tokens of `pingate login` are kept, by the credential's name. A call may block.
package protocol LoginStore: Sendable {
    func login(named name: String) throws(Problem) -> [UInt8]?

    /// Durably puts `new` in place of `old`; nil stands for no login. Returns false, having changed nothing,
    /// if something else is stored. Every process that shares the keychain takes turns by this.
    func replaceLogin(named name: String, _ old: [UInt8]?, with new: [UInt8]?) throws(Problem) -> Bool
}
