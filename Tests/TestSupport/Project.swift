import Foundation
import Support

package enum Project {
    package static let root = FilePath(#filePath).folder.folder.folder

    /// Public test data, kept beside the checkout.
    package static let shared = root.folder.resolving("shared")

    /// The Python that has the packages which scripts/setup pins.
    package static let toolsPython = root.resolving(".tools/bin/python")

    /// Where scripts/setup puts Docker Compose.
    package static let compose = root.resolving(".tools/compose/bin/docker-compose")

    /// Where scripts/setup puts Helm.
    package static let helm = root.resolving(".tools/helm/bin/helm")

    /// Where scripts/setup puts Vault.
    package static let vault = root.resolving(".tools/vault/bin/vault")

    /// `PINGATE_BINARY`, else the executable built along with the tests.
    package static let binary =
        environmentVariable("PINGATE_BINARY").map { FilePath($0).absolute }
        ?? FilePath(Bundle.main.bundlePath).resolving("pingate")
}
