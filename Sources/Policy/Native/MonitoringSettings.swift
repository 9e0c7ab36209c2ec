import Support

/// The `monitoring` section.
package struct MonitoringSettings: Hashable, Sendable {
    var secretNames: [String] { [] }

    init() {}

    init(_ section: Node, builder: RuleBuilder) throws(Problem) {
        throw Problem("this version of pingate does not support \"monitoring\"", at: section.place)
    }
}
