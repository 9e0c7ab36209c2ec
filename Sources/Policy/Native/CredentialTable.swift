import Support

/// The `credentials` section.
package struct CredentialTable: Sendable {
    package var names: Set<String> { [] }
    var secretNames: [String] { [] }

    init() {}

    init(_ section: Node, builder: RuleBuilder) throws(Problem) {
        throw Problem("this version of pingate does not support \"credentials\"", at: section.place)
    }
}
