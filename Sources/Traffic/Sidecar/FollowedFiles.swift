import Support

/// A value made from some small files that another program replaces, such as the kubelet. They are read each
/// time that the value is wanted, and parsed only when they have changed.
package final class FollowedFiles<Value: Sendable>: Sendable {
    package typealias Contents = [(file: FilePath, bytes: [UInt8])]

    private static var sizeLimit: Int { 1 << 20 }

    private let files: [FilePath]
    private let parse: @Sendable (Contents) throws(Problem) -> Value
    private let latest = Guarded<(bytes: [[UInt8]], value: Value)?>(nil)

    /// Throws unless the files are usable now.
    package init(_ files: [FilePath], parse: @escaping @Sendable (Contents) throws(Problem) -> Value)
        throws(Problem)
    {
        self.files = files
        self.parse = parse
        _ = try current()
    }

    func current() throws(Problem) -> Value {
        let bytes = try files.map { file throws(Problem) in try file.read(limit: Self.sizeLimit) }
        if let known = latest.withLock({ $0 }), known.bytes == bytes { return known.value }
        let value = try parse(zip(files, bytes).map { ($0, $1) })
        latest.withLock { $0 = (bytes, value) }
        return value
    }

    /// For files that are replaced one after the other, and so disagree for a moment.
    var currentOrLastGood: Value? { (try? current()) ?? latest.withLock { $0?.value } }
}
