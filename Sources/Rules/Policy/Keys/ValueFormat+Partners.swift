import Addresses
import Support

/// The formats of the keys that say where a partner is, and how much it may be sent.
extension ValueFormat {
    /// One endpoint is shown without a list around it, and none as null.
    static var endpoints: ValueFormat<[Endpoint]> {
        .init(
            json: { $0.count > 1 ? $0.json : $0.first.json },
            read: { field, _ throws(Problem) in
                field.value.isWord("none") ? [] : try field.value.distinctEndpoints()
            })
    }

    static var sourceAddress: ValueFormat<IPAddress> {
        .init(json: \.json) { field, _ throws(Problem) in
            guard let address = field.value.text.flatMap({ IPAddress($0.trimmed) }), !address.isUnspecified
            else {
                throw field.value.unexpected(
                    "one IP address of this machine", hint: "write it like 192.0.2.7, without a port")
            }
            return address
        }
    }

    static var duration: ValueFormat<Duration> {
        .init(json: \.withUnit.json) { field, _ throws(Problem) in try field.value.duration() }
    }

    static var durationOrZero: ValueFormat<Duration> {
        .init(json: \.withUnit.json) { field, _ throws(Problem) in
            let text = field.value.text?.trimmed ?? ""
            return text == "0" || Duration(withUnit: text) == .zero ? .zero : try field.value.duration()
        }
    }

    static func count(in range: ClosedRange<Int>) -> ValueFormat<Int> {
        .init(json: \.json) { field, _ throws(Problem) in try field.value.integer(in: range) }
    }
}

extension Node {
    private static let endpointLimit = 16

    fileprivate func distinctEndpoints() throws(Problem) -> [Endpoint] {
        let items = try nonEmptyItems(
            "HOST:PORT", hint: "write one, a list in order of preference, or `none`")
        guard items.count <= Self.endpointLimit else {
            throw Problem(
                "`connect_to` has more than \(Self.endpointLimit) endpoints", at: place,
                hint: "list fewer, or give several addresses one name")
        }
        var endpoints: [Endpoint] = []
        for item in items {
            let endpoint = try item.endpoint()
            guard !endpoints.contains(endpoint) else {
                throw Problem("\(endpoint) is listed twice", at: item.place, hint: "remove one")
            }
            endpoints.append(endpoint)
        }
        return endpoints
    }
}
