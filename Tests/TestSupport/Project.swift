import Foundation
import Support

package enum Project {
    package static let root = FilePath(#filePath).folder.folder.folder

    /// Public test data, kept beside the checkout. Tests that need it are skipped without it.
    package static let shared = root.folder.resolving("shared")

    /// `PINGATE_BINARY`, else the executable built along with the tests.
    package static let binary =
        environmentVariable("PINGATE_BINARY").map { FilePath($0).absolute }
        ?? FilePath(Bundle.main.bundlePath).resolving("pingate")
}
