import Support

extension Configuration {
    /// Throws the first error.
    package static func load(_ file: FilePath) throws(Problem) -> Configuration { try read(file).get() }

    /// Rebuilds a configuration without touching the disk.
    package static func load(_ file: FilePath, from sources: SourceSnapshot) throws(Problem) -> Configuration
    {
        try ConfigurationReader(file: file, reader: SourceReader(replaying: sources)).read().get()
    }

    /// Loads, collecting every error.
    package static func read(_ file: FilePath, with selection: PinFileSelection = .init()) -> LoadOutcome {
        let reader = SourceReader(operands: [file] + selection.candidates)
        return ConfigurationReader(file: file, reader: reader).read(with: selection)
    }

    /// Loads with every path relative to the file's own folder, so that two checkouts can be compared.
    /// Errors name their files in full.
    package static func readInOwnFolder(_ file: FilePath) -> LoadOutcome {
        let name = FilePath(file.name)
        let reader = SourceReader(operands: [name], in: file.folder)
        let outcome = ConfigurationReader(file: name, reader: reader).read()
        let errors = outcome.errors.map { error in
            let place = error.place.map {
                SourceLine(file: file.folder.resolving($0.file.text), line: $0.line)
            }
            return Problem(error.message, at: place, hint: error.hint)
        }
        return LoadOutcome(
            configuration: outcome.configuration, errors: errors, warnings: outcome.warnings,
            sources: outcome.sources)
    }

    /// Reads only `state`, `keychain` and `database`, for commands that must work while the rules are broken.
    package static func locations(_ file: FilePath) throws(Problem) -> Locations {
        try ConfigurationReader(file: file, reader: SourceReader(operands: [file])).locations()
    }

    /// The locations as they were when the snapshot was taken.
    package static func locations(_ file: FilePath, from sources: SourceSnapshot) throws(Problem) -> Locations
    {
        try ConfigurationReader(file: file, reader: SourceReader(replaying: sources)).locations()
    }

    /// Reads only `listen`, so that a caller can find a gateway that is serving its last good rules.
    package static func listeners(_ file: FilePath) throws(Problem) -> [Listener] {
        try ConfigurationReader(file: file, reader: SourceReader()).listeners()
    }
}

package struct LoadOutcome: Sendable {
    /// Nil if there is any error.
    package let configuration: Configuration?
    package let errors: [Problem]
    package let warnings: [Problem]
    /// What was read, whether or not it loaded, and so what to watch for the change that mends it.
    package let sources: SourceSnapshot

    package func get() throws(Problem) -> Configuration {
        guard let configuration else { throw errors.first ?? Problem("the configuration cannot be loaded") }
        return configuration
    }
}

/// Where the gateway keeps its keychain and its journal.
package struct Locations: Hashable, Sendable {
    package var state: FilePath
    package var keychain = KeychainSettings()
}
