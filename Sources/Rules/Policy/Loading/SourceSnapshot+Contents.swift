import FoundationEssentials
import Support

/// What a backup needs of a snapshot.
extension SourceSnapshot {
    /// A snapshot of a configuration file that is not on the disk yet.
    package init(of file: FilePath, holding bytes: [UInt8]) {
        self.init()
        items[file.text] = .file(Data(bytes), heldPrivateKey: false)
    }

    /// The bytes of each file that was read, but for the system's root certificates.
    package var files: [FilePath: [UInt8]] {
        items.reduce(into: [:]) { files, item in
            guard case .file(let data, _) = item.value, item.key != systemRoots else { return }
            files[FilePath(item.key)] = [UInt8](data)
        }
    }

    package var folders: [FilePath] {
        paths.filter { if case .folder = items[$0.text] { true } else { false } }
    }
}
