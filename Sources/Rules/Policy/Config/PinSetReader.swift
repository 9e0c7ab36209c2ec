import PKI
import Support
import Trust

/// Reads the `pins` setting.
struct PinSetReader {
    enum Key: String, CaseIterable { case leaf, ca, any, expires, enforce }

    let builder: RuleBuilder

    /// Nil for `pins: none`. Pins that are given without a position go under `any`.
    func pinSet(in setting: Node.Field) throws(Problem) -> PinSet? {
        if setting.value.isWord("none") { return nil }
        var set = PinSet()
        if case .map(let fields) = setting.value.content {
            for field in fields {
                switch try field.name(among: Key.self, in: "`pins`") {
                case .leaf: set.leaf = try pins(in: field, at: .leaf)
                case .ca: set.ca = try pins(in: field, at: .ca)
                case .any: set.any = try pins(in: field, at: .any)
                case .enforce: set.enforce = try field.value.boolean()
                case .expires where field.value.isNull || field.value.isWord("never"): break
                case .expires: set.expires = try field.value.parsed("a date", by: CalendarDay.init(written:))
                }
            }
        } else if !setting.value.isNull {
            set.any = try pins(in: setting, at: .any)
        }
        guard !set.positions.isEmpty else {
            throw Problem(
                "`pins` holds no pin", at: setting.place,
                hint: "list some under leaf, ca or any; to leave the host unpinned, write `pins: none`")
        }
        return set
    }

    private func pins(in list: Node.Field, at position: PinPosition) throws(Problem) -> [Pin] {
        guard !list.value.isNull else {
            throw Problem(
                "`\(list.key)` holds no pin", at: list.place, hint: "list its pins, or remove the line")
        }
        var pins: [Pin] = []
        for item in list.value.items {
            do { pins += try self.pins(in: item, at: position) } catch { throw error.located(at: item.place) }
        }
        return pins.distinct
    }

    /// One item of a list is a pin, several pins joined, PEM text, or the path of a file.
    private func pins(in item: Node, at position: PinPosition) throws(Problem) -> [Pin] {
        let text = try item.string("a pin or a file")
        if let pin = Pin(canonical: text) { return [try pin.unlessMistaken(writtenAs: text)] }
        if text.hasPrefix("-----BEGIN ") {
            return pins(of: try keys(inPEM: text, at: item.place), at: position, namedAt: item.place)
        }
        if let pins = try writtenPins(in: text) { return pins }
        return pins(of: try keys(inFileNamedBy: item, as: text), at: position, namedAt: item.place)
    }

    /// Nil unless all of the text is pins.
    private func writtenPins(in text: String) throws(Problem) -> [Pin]? {
        if let printed = try Pin.all(inToolOutput: text) { return printed }
        // curl and HTTP headers join pins with semicolons.
        let parts = text.split { $0 == ";" || $0 == "," }
        var pins: [Pin] = []
        for part in parts {
            // YAML takes curly quotes for part of the value.
            let unquoted = part.trimmed.filter { !"“”‘’".contains($0) }
            if let pin = try Pin.written(unquoted) { pins.append(pin) }
        }
        return !pins.isEmpty && pins.count == parts.count ? pins : nil
    }

    private func keys(inPEM text: String, at place: SourceLine) throws(Problem) -> [PinnedKey] {
        do throws(Problem) {
            let contents = try KeyFile(Array(text.utf8), from: place.file)
            guard !contents.isUnredacted else {
                throw Problem("this text holds a private key", hint: "give the certificate or the public key")
            }
            for warning in PinnedKey.passedOver(in: contents) {
                builder.warn(warning.message, at: place, hint: warning.hint)
            }
            return try PinnedKey.all(in: contents)
        } catch {
            // The error's own line counts from the start of the PEM text, not of the file.
            throw Problem(error.message, at: place, hint: error.hint)
        }
    }

    private func keys(inFileNamedBy item: Node, as text: String) throws(Problem) -> [PinnedKey] {
        let file = try item.path()
        if builder.reader.item(at: file) == .missing {
            let hasFileExtension = text.dropLast(2).suffix(3).contains(".")
            if Pin.looksLikePlaceholder(text), !hasFileExtension { throw Pin.placeholder(text) }
            throw Problem(
                "\(text.quoted) is not a pin, and the file \(file) does not exist",
                hint: "write sha256/BASE64, or the path of a certificate or key, relative to this file")
        }
        return try builder.reader.pinnedKeys(in: file, namedAt: item.place)
    }

    /// From a whole chain, `leaf` takes the server's certificate and `ca` the others.
    private func pins(of keys: [PinnedKey], at position: PinPosition, namedAt place: SourceLine) -> [Pin] {
        let fitting = keys.filter { key in
            guard let certificate = key.certificate, position != .any else { return true }
            // A self-signed certificate by itself can be both the server's and the anchor.
            if certificate.isSelfIssued, keys.count == 1 { return true }
            return certificate.isAuthority == (position == .ca)
        }
        if !fitting.isEmpty { return fitting.map(\.pin) }
        if position == .ca {
            builder.warn(
                "this certificate is not a CA's, so it will not match under `ca`", at: place,
                hint: "move it to `leaf`")
        } else {
            builder.warn(
                "this certificate is a CA's, so it will not match under `leaf`", at: place,
                hint: "move it to `ca`")
        }
        return keys.map(\.pin)
    }
}
