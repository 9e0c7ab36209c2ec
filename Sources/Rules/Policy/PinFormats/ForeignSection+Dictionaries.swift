import Support

/// Reading the dicts of a property list as iOS does, with a warning for whatever it would pass over.
extension ForeignSection {
    /// The fields without those whose key comes again later, since a dict keeps the last of a repeated key.
    func lastOfEach(_ fields: [Node.Field]) -> [Node.Field] {
        var seen: Set<String> = []
        var kept: [Node.Field] = []
        for field in fields.reversed() {
            if seen.insert(field.key).inserted {
                kept.append(field)
            } else {
                warnIgnored(
                    "all but the last \(field.key.quoted)", at: field.place, hint: "join them, or remove one")
            }
        }
        return kept.reversed()
    }

    /// The fields of a dict. Empty, with a warning, if the value is not a dict.
    func members(of field: Node.Field) -> [Node.Field] {
        if case .map(let fields) = field.value.content { return lastOfEach(fields) }
        warnIgnored(
            "\(field.key.quoted), as it is \(field.value.summary)", at: field.place, hint: "make it a <dict>")
        return []
    }

    /// The known keys of a dict, with a warning for each of the others.
    func dictionary(_ field: Node.Field, known: [String]) -> [String: Node.Field] {
        var found: [String: Node.Field] = [:]
        for member in members(of: field) {
            if known.contains(member.key) {
                found[member.key] = member
            } else {
                let suggestion = member.key.nearest(among: known).map { "did you mean \($0)?" }
                warnIgnored(
                    "the key \(member.key.quoted) in \(field.key.quoted)", at: member.place,
                    hint: suggestion ?? "check which dict it belongs in")
            }
        }
        return found
    }

    /// Nil, with a warning, for anything but `<true/>` and `<false/>`.
    func boolean(_ field: Node.Field?) -> Bool? {
        guard let field else { return nil }
        if case .boolean(let value) = field.value.content { return value }
        warnIgnored(
            "\(field.key), as it is \(field.value.summary) and not a Boolean", at: field.place,
            hint: "write <true/> or <false/>")
        return nil
    }
}
