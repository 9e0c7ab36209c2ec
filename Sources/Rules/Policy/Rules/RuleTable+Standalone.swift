import Support

/// Tables that belong to no configuration. They have no system roots, so they are for comparing rules and
/// never for verifying a host.
extension RuleTable {
    package convenience init(index: PatternIndex) {
        self.init(index: index, fallbacks: [], material: TrustMaterial())
    }

    /// The rules in the text of one pin file, of any format. Nothing is read from the disk.
    package convenience init(pinFile text: String, named name: FilePath) throws(Problem) {
        let builder = RuleBuilder(reader: SourceReader(replaying: SourceSnapshot()))
        try PinFiles.parse(Array(text.utf8), from: name, into: builder)
        if let error = builder.errors.first { throw error }
        let table = builder.table(logs: nil)
        self.init(index: table.index, fallbacks: table.fallbacks, material: TrustMaterial())
    }
}
