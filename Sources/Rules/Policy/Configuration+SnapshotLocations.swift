import Support

extension Configuration {
    /// `locations(_:)` as they were when the snapshot was taken.
    package static func locations(_ file: FilePath, from sources: SourceSnapshot) throws(Problem) -> Locations
    {
        try ConfigurationReader(file: file, reader: SourceReader(replaying: sources)).locations()
    }
}
