import Addresses
import Support

/// The formats of the keys that say who may reach a host, as whom, and by which route.
extension ValueFormat {
    static var ports: ValueFormat<Set<UInt16>> {
        .init(
            json: { $0.sorted().map(Int.init).json },
            read: { field, _ throws(Problem) in
                let items = try field.value.nonEmptyItems("ports", hint: "write [443], or `any`")
                return Set(try items.map { item throws(Problem) in UInt16(try item.integer(in: 1...65535)) })
            })
    }

    static var callers: ValueFormat<Set<CallerName>> {
        .init(
            json: { $0.sorted().json },
            read: { field, reader throws(Problem) in
                let items = try field.value.nonEmptyItems(
                    "callers", hint: "write `any`, or `action: deny` to admit nobody")
                let names = try items.map { item throws(Problem) in
                    try reader.knownCaller(item.string("a caller"), at: item.place)
                }
                return Set(names)
            })
    }

    static var identity: ValueFormat<IdentityChoice> {
        .init(json: \.json) { field, reader throws(Problem) in
            let node = field.value
            if node.isWord("none") { return .anonymous }
            guard node.isMap else { return .always(try node.string("an identity's name")) }
            var names: [CallerName: String] = [:]
            for entry in try node.fields(like: "{billing: bank-a}") {
                let caller = try reader.knownCaller(entry.key, at: entry.place)
                if entry.value.isWord("none") { continue }
                names[caller] = try entry.value.string("an identity's name")
            }
            return names.isEmpty ? .anonymous : .byCaller(names)
        }
    }

    static var credentials: ValueFormat<CredentialChoice> {
        .init(json: \.json) { field, reader throws(Problem) in try CredentialChoice(field.value, with: reader)
        }
    }

    static var headers: ValueFormat<[FixedHeader]> {
        .init(json: FixedHeader.json(of:)) { field, _ throws(Problem) in try FixedHeader.all(in: field.value)
        }
    }

    static var requests: ValueFormat<RequestRules> {
        .init(json: \.entries.json) { field, reader throws(Problem) in
            let items = try field.value.nonEmptyItems(
                "entries", hint: "list them under it; or write `any`, or `action: deny` to admit no request")
            return RequestRules(
                try items.map { item throws(Problem) in try RequestEntry(item, with: reader) })
        }
    }

    /// A name for ALPN, which has one byte for its length.
    static var protocolName: ValueFormat<String> {
        .init(json: \.json) { field, _ throws(Problem) in
            let name = try field.value.string("a protocol's name")
            guard (1...255).contains(name.utf8.count), !name.contains(where: { $0 == "," || $0.isWhitespace })
            else {
                throw Problem(
                    "\(name.quoted) is not one protocol's name of 1 to 255 bytes", at: field.value.place,
                    hint: "write a list, like `alpn: [mqtt, x-amzn-mqtt-ca]`")
            }
            return name
        }
    }

    static var parentProxy: ValueFormat<ParentProxy> {
        .init(json: \.json) { field, _ throws(Problem) in try ParentProxy(field.value) }
    }

    static var privateAddresses: ValueFormat<PrivateAddresses> {
        .init(json: \.json) { field, _ throws(Problem) in
            if let isAllowed = field.value.booleanIfAny { return isAllowed ? .allowed : .refused }
            return .within(
                try field.value.networks("true, false or ranges", hint: "write it like [10.2.0.0/16]"))
        }
    }
}

extension IdentityChoice {
    fileprivate var json: JSON {
        switch self {
        case .anonymous: .null
        case .always(let name): .string(name)
        case .byCaller(let names): .object(names.sorted { $0.key < $1.key }.map { ($0.text, .string($1)) })
        }
    }
}

extension PrivateAddresses {
    fileprivate var json: JSON {
        switch self {
        case .refused: .bool(false)
        case .allowed: .bool(true)
        case .within(let ranges): ranges.json
        }
    }
}
