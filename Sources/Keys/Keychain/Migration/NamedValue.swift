import Support

/// One named value in a file that is being migrated. No error about it repeats the value, which is secret.
struct NamedValue {
    let name: String
    let place: SourceLine
    /// A failure if the file does not say exactly which bytes are meant.
    let value: Result<[UInt8], Problem>
}

/// Collects the values of a nested document, each under the keys that lead to it, joined with dots.
struct NestedSettings {
    private static let depthLimit = 32
    /// Roughly the memory that the values may take. A binary property list can refer to one part many times
    /// over, so the size of the file says little.
    private static let sizeLimit = 20 << 20

    private(set) var all: [NamedValue] = []
    private var names: Set<String> = []
    private var size = 0

    /// Counts one part of the document against the limits. Call it before reading that part.
    mutating func enter(_ path: [String], at place: SourceLine) throws(Problem) {
        size += path.reduce(1024) { $0 + $1.utf8.count }
        guard path.count > Self.depthLimit || size > Self.sizeLimit else { return }
        throw Problem(
            "the file holds too many values, or nests them too deeply", at: place, hint: "split it up")
    }

    mutating func add(_ value: Result<[UInt8], Problem>, under path: [String], at place: SourceLine)
        throws(Problem)
    {
        let name = path.joined(separator: ".")
        guard names.insert(name).inserted else {
            throw Problem("two values would both be named \(name.quoted)", at: place, hint: "rename one")
        }
        if case .success(let bytes) = value { size += bytes.count }
        all.append(NamedValue(name: name, place: place, value: value))
    }

    static func repeatedKey(_ key: String, at place: SourceLine) -> Problem {
        Problem(
            "the key \(key.quoted) is repeated, and programs differ in which one they use", at: place,
            hint: "delete the one that is not in use")
    }
}
