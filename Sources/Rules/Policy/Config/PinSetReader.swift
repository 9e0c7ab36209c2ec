import PKI
import Support
import Trust

/// Reads the `pins` setting.
struct PinSetReader {
    enum Key: String, CaseIterable { case leaf, ca, any, expires, enforce }

    let builder: RuleBuilder

    /// Nil for `pins: none`. Pins that are given without a position may stand anywhere.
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
        var (pins, seen): ([Pin], Set<Pin>) = ([], [])
        for item in list.value.items {
            do { pins += try self.pins(in: item, at: position) } catch { throw error.located(at: item.place) }
        }
        return pins.filter { seen.insert($0).inserted }
    }

    private func pins(in item: Node, at position: PinPosition) throws(Problem) -> [Pin] {
        let text = try item.string("a pin or a file")
        if let pin = Pin(canonical: text) { return [try pin.unlessMistaken(writtenAs: text)] }
        if text.hasPrefix("-----BEGIN ") {
            let keys: [PinnedKey]
            do { keys = try PinnedKey.all(in: Array(text.utf8), from: item.place.file) } catch {
                throw Problem(error.message, at: item.place, hint: error.hint)
            }
            return pins(of: keys, at: position, namedAt: item.place)
        }
        // curl and HTTP headers join pins with semicolons.
        let isJoined = text.utf8.contains { $0 == UInt8(ascii: ";") || $0 == UInt8(ascii: ",") }
        let parts = isJoined ? text.split { $0 == ";" || $0 == "," }.map(\.trimmed) : [text]
        // YAML takes curly quotes for part of the value.
        let written = try parts.map { $0.filter { !"“”‘’".contains($0) } }.map(Pin.written).compactMap(\.self)
        if written.count == parts.count, !written.isEmpty { return written }

        let file = try item.path()
        if builder.reader.item(at: file) == .missing {
            if Pin.looksLikePlaceholder(text), !text.dropLast(2).suffix(3).contains(".") {
                throw Pin.placeholder(text)
            }
            throw Problem(
                "\(text.quoted) is not a pin, and the file \(file) does not exist",
                hint: "write sha256/BASE64, or the path of a certificate or key, relative to this file")
        }
        let keys = try builder.reader.pinnedKeys(in: file, namedAt: item.place)
        return pins(of: keys, at: position, namedAt: item.place)
    }

    /// From a whole chain, `leaf` takes the server's certificate and `ca` the others.
    private func pins(of keys: [PinnedKey], at position: PinPosition, namedAt place: SourceLine) -> [Pin] {
        let fitting = keys.filter { key in
            guard let certificate = key.certificate, position != .any else { return true }
            return certificate.isAuthority == (position == .ca)
                || (certificate.isSelfIssued && keys.count == 1)
        }
        guard fitting.isEmpty else { return fitting.map(\.pin) }
        builder.warn(
            position == .ca
                ? "this certificate is not a CA's, so it will not match under `ca`"
                : "this certificate is a CA's, so it will not match under `leaf`",
            at: place, hint: "move it to `\(position == .ca ? "leaf" : "ca")`")
        return keys.map(\.pin)
    }
}
