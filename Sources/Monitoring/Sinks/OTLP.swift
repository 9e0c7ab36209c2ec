import Support
import Telemetry

/// What logs and spans have in common in OTLP's JSON encoding.
enum OTLP {
    static let resource: JSON = [
        "attributes": attributes(["service.name": "pingate", "host.name": machineName])
    ]
    static let scope: JSON = ["name": "pingate"]

    static func unixNanoseconds(_ time: Timestamp) -> String { "\(time.milliseconds)000000" }

    static func attributes(_ object: JSON) -> [JSON] {
        object.members.compactMap { name, value in anyValue(value).map { ["key": name, "value": $0] } }
    }

    /// The members of an object, as attributes that are the gateway's own and no convention's.
    static func ownAttributes(_ object: JSON) -> [JSON] {
        attributes(.object(object.members.map { ("pingate." + $0.name, $0.value) }))
    }

    /// The value as OTLP's `AnyValue`. Nil for null, which OTLP leaves out.
    static func anyValue(_ value: JSON) -> JSON? {
        switch value {
        case .null: nil
        case .bool: ["boolValue": value]
        case .integer(let number): ["intValue": String(number)]
        case .string: ["stringValue": value]
        case .array(let items): ["arrayValue": ["values": items.compactMap(anyValue)] as JSON]
        case .object: ["kvlistValue": ["values": attributes(value)] as JSON]
        }
    }
}
