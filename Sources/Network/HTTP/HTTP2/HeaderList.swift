import CNgHTTP2
import Support

/// Fields on their way out in HTTP/2. nghttp2 puts the names in lower case.
package struct HeaderList {
    private var storage: [UInt8] = []
    private var entries: [(name: Range<Int>, value: Range<Int>, isSecret: Bool)] = []
    private let neverIndexed: [[UInt8]]

    private init(_ fields: Fields?) {
        neverIndexed = fields?.neverIndexed ?? []
        // The fields' own text comes first, so that their ranges hold here too.
        storage.reserveCapacity((fields?.storage.count ?? 0) + 128)
        fields?.storage.withUnsafeBufferPointer { storage += $0 }
        entries.reserveCapacity(16)
    }

    package init(_ head: RequestHead, edits: RequestEdits) {
        self.init(head.fields)
        add(":method".utf8, head.methodName.utf8)
        add(":scheme".utf8, "https".utf8)
        add(":authority".utf8, edits.host.map { Array($0.utf8)[...] } ?? head.host ?? [])
        add(":path".utf8, head.originFormTarget)
        addEndToEnd(of: edits.remaining(of: head.fields))
        for field in edits.fields { add(field.name.utf8, field.value, isSecret: field.isSecret) }
        if head.acceptsTrailers { add("te".utf8, "trailers".utf8) }
    }

    package init(_ head: ResponseHead) {
        self.init(head.fields)
        add(":status".utf8, head.statusDigits)
        addEndToEnd(of: head.fields)
    }

    package init(_ response: LocalResponse) {
        self.init(nil)
        add(":status".utf8, String(response.status).utf8)
        // `UndecodableHead` encodes these itself, which leaves the names as they are.
        for (name, value) in response.allFields { add(name.lowercased().utf8, value.utf8) }
    }

    /// Nil if none is left to send.
    init?(trailers: Fields) {
        self.init(trailers)
        addEndToEnd(of: trailers, withLength: false)
        if entries.isEmpty { return nil }
    }

    private mutating func addEndToEnd(of fields: Fields, withLength: Bool = true) {
        for field in fields.entries
        where field.role == .ordinary || (field.role == .contentLength && withLength) {
            entries.append((field.name, field.value, isNeverIndexed(field.name)))
        }
    }

    private mutating func add(
        _ name: some Sequence<UInt8>, _ value: some Sequence<UInt8>, isSecret: Bool = false
    ) {
        let start = storage.count
        storage += name
        let middle = storage.count
        storage += value
        entries.append((start..<middle, middle..<storage.count, isSecret || isNeverIndexed(start..<middle)))
    }

    private func isNeverIndexed(_ name: Range<Int>) -> Bool {
        neverIndexed.contains { $0.elementsEqual(storage[name]) }
    }

    func withPairs(_ submit: (UnsafePointer<nghttp2_nv>, Int) -> Int32) -> Int32 {
        storage.withUnsafeBufferPointer { bytes in
            let base = UnsafeMutablePointer(mutating: bytes.baseAddress)
            let pairs = entries.map {
                // A secret stays out of the compression table, which callers share.
                nghttp2_nv(
                    name: base?.advanced(by: $0.name.lowerBound),
                    value: base?.advanced(by: $0.value.lowerBound),
                    namelen: $0.name.count, valuelen: $0.value.count,
                    flags: UInt8($0.isSecret ? NGHTTP2_NV_FLAG_NO_INDEX.rawValue : 0))
            }
            return submit(pairs, pairs.count)
        }
    }
}
