import Support

extension Configuration {
    /// Reads only `listen`, so that a caller can find a gateway that is serving its last good rules.
    package static func listeners(_ file: FilePath) throws(Problem) -> [Listener] {
        guard file.exists else { return try load(file).listeners }
        let reader = SourceReader()
        let text = String(savedText: try reader.bytes(of: file, namedAt: nil))
        let fields = try YAMLReader.document(text, from: file).fields(like: "listen: [127.0.0.1:3128]")
        return try fields.first { $0.key == "listen" }?.value.items.map { item throws(Problem) in
            try Listener(item, reader: reader)
        } ?? Listener.standard
    }
}
