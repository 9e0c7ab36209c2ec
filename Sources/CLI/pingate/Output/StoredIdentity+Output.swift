import Installation
import Keychain
import PKI
import Support

extension StoredIdentity: JSONRepresentable {
    package var json: JSON {
        let leaf = chain.first
        return [
            "name": item.name, "stage": item.stage, "subject": leaf?.subject, "issuer": leaf?.issuer,
            "alternative_names": leaf?.alternativeNames ?? [], "not_before": leaf?.notBefore,
            "not_after": leaf?.notAfter, "key": item.algorithm?.description, "pin": pin,
            "in_token": item.isInToken, "exportable": item.isExportable, "protection": item.protection,
            "group": item.group, "chain": chain.map(\.pem), "serial": leaf?.serialNumber,
        ]
    }

    /// The name, with the stage unless this is the version in use.
    var title: String {
        let stage = item.stage ?? .pending
        return stage == .current ? item.name : "\(item.name) (\(stage))"
    }

    /// One line, for a command that has just stored this version or put it in use.
    var summary: String {
        guard let leaf = chain.first else { return title }
        return "\(title): \(leaf.subject), \(algorithm), until \(leaf.notAfter.day)"
    }

    /// The day on which its certificate ends, or its CA's if that ends sooner.
    var expiry: String {
        guard let leaf = chain.first, let life = Life(of: chain) else { return "-" }
        return life.end < leaf.notAfter ? "\(life.end.day) (its CA)" : life.end.day.description
    }

    /// A table of labels and values.
    var rows: [[String]] {
        var rows = [["name", title]]
        if let leaf = chain.first {
            rows.append(["subject", leaf.subject])
            rows.append(["issuer", leaf.issuer])
            rows.append(["serial", leaf.serialNumber])
            rows.append(["valid", "\(leaf.notBefore) to \(leaf.notAfter)"])
            rows += leaf.alternativeNames.map { ["also named", $0] }
            rows += chain.dropFirst().map {
                ["chain", "\($0.subject), \($0.notBefore.day) to \($0.notAfter.day)"]
            }
        } else {
            rows.append(["certificate", "none yet"])
        }
        rows.append(["key", algorithm + (item.isExportable ? ", exportable" : ", not exportable")])
        rows.append(["pin", pin?.description ?? "unknown"])
        rows.append(["protection", item.protection.description])
        rows.append(["group", item.group])
        if item.stage == .previous, item.itemClass == .identity {
            rows.append(["kept until", (item.modified + Keychain.previousVersionLife).description])
        }
        return rows
    }
}
