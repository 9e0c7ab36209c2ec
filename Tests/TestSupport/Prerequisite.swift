import Glibc
import PKI
import Support
import Testing

/// Something that a test needs from the machine. Without it the test is skipped, but in CI it fails, unless the
/// prerequisite is listed in `optionalInCI`.
package struct Prerequisite: Sendable {
    /// The prerequisites that CI may lack, each with its reason.
    private static let optionalInCI = [
        publicData.name: "it is not in the repository, so the CI of a user's own copy has none",
        compose.name: "scripts/setup can install a version that is new enough only with micromamba",
        helm.name: "Debian has none, so scripts/setup can install it only with micromamba",
        olderOpenSSL.name: "a system has one library, and `make image-test` covers the newer",
        vault.name: "Debian has none, so scripts/setup can install it only with micromamba",
    ]

    package static let publicData = Prerequisite(
        "the public test data in ../shared", if: Project.shared.isFolder)
    package static let compose = Prerequisite("Docker Compose in .tools", if: Project.compose.exists)
    package static let helm = Prerequisite("Helm in .tools", if: Project.helm.exists)
    package static let vault = Prerequisite("Vault in .tools", if: Project.vault.exists)
    package static let olderOpenSSL = Prerequisite("an OpenSSL before 3.5", if: !PostQuantum.isAvailable)
    package static let root = Prerequisite("root, to inspect processes or change user", if: geteuid() == 0)

    private let name: String
    private let isPresent: @Sendable () -> Bool

    package init(_ name: String, if isPresent: @autoclosure @escaping @Sendable () -> Bool) {
        self.name = name
        self.isPresent = isPresent
    }

    /// Whether a test that needs this can run. Throws if it cannot, and may not be skipped either.
    package func allowsRunning(inCI: Bool) throws(Problem) -> Bool {
        if isPresent() { return true }
        guard inCI, Self.optionalInCI[name] == nil else { return false }
        throw Problem(
            "CI may not skip this test, which needs \(name); provide that, or list it in `optionalInCI`")
    }

    fileprivate var skipReason: Comment { "it needs \(name)" }
}

extension Trait where Self == ConditionTrait {
    /// The only way in which a test may be skipped.
    package static func needs(_ prerequisite: Prerequisite) -> Self {
        .enabled(prerequisite.skipReason) {
            try prerequisite.allowsRunning(inCI: environmentVariable("CI") != nil)
        }
    }
}
