import PKI
import Support

/// The moves between an identity's versions. Each is part of one commit, so a crash leaves all of a move or
/// none. None puts a certificate that is not valid now in place of one that is.
extension Transaction {
    func version(_ stage: Stage, of name: String) -> Snapshot.Entry? {
        entries(matching: SignerName.identity(name).query(stage)).first
    }

    /// The version that waits, for its date or for `identity activate`.
    func successor(of name: String) -> Snapshot.Entry? {
        version(.next, of: name) ?? version(.staged, of: name)
    }

    func requiredSuccessor(of name: String) throws(KeychainError) -> Snapshot.Entry {
        if let waiting = successor(of: name) { return waiting }
        throw KeychainError(
            .itemNotFound, "no new version of \(name.quoted) is waiting",
            hint: "`pingate identity import --stage` stores one")
    }

    /// The next version, if its time has come.
    func dueVersion(of name: String, at now: Timestamp) -> Snapshot.Entry? {
        version(.next, of: name).flatMap { validity(of: $0.attributes, at: now) == .valid ? $0 : nil }
    }

    /// The dates of a version that would take the place of the one in use. Those of its issuer count unless the
    /// one in use is no better, as with a partner that has its own copy of that CA.
    func validity(of other: Attributes, at now: Timestamp) -> Validity? {
        let inUse = version(.current, of: other.name)?.attributes.life?.validity(at: now)
        let withIssuer = other.life?.validity(at: now)
        // A partner may have a newer copy of a CA that has expired, but hardly an older one of a CA still to start.
        let awaitsIssuer = withIssuer == .early && inUse == .expired && isValid(other.name, at: now)
        return inUse == .valid || awaitsIssuer ? withIssuer : other.validity(at: now)
    }

    /// Stores an identity as the version that its dates call for, unless it is marked as staged or pending.
    mutating func install(
        _ item: Item, as action: IdentityEvent.Action = .imported, by author: Author, at now: Timestamp = .now
    ) throws(KeychainError) {
        guard item.attributes.stage != .pending else { return try put(item) }
        let name = item.attributes.name
        try requireAccess(toIdentity: name)
        try activateDueVersion(of: name, at: now)
        let stage = try stage(for: item.attributes, at: now)
        if stage == .current {
            try makeCurrent(item, at: now)
        } else {
            if stage != .previous { try removeSuccessor(toMakeRoomFor: item.attributes, by: author) }
            try put(item.moved(to: stage, at: now))
        }
        try note(action, of: item.moved(to: stage, at: now).attributes, by: author, at: now)
    }

    mutating func activateDueVersion(of name: String, at now: Timestamp) throws(KeychainError) {
        guard let due = dueVersion(of: name, at: now) else { return }
        try switchTo(due, as: .activated, by: .startDate, at: now)
    }

    /// Puts a version that is stored already in use.
    mutating func switchTo(
        _ entry: Snapshot.Entry, as action: IdentityEvent.Action, by author: Author, at now: Timestamp
    ) throws(KeychainError) {
        let name = entry.attributes.name
        if let life = entry.attributes.life, validity(of: entry.attributes, at: now) != .valid,
            isValid(name, at: now)
        {
            throw KeychainError(
                .parameter,
                "that version of \(name.quoted) is valid only from \(life.start) to \(life.end)",
                hint: "the one in use is valid now, and stays in use")
        }
        let item = try item(in: entry).moved(to: .current, at: now)
        try remove(entry)
        try makeCurrent(item, at: now)
        try note(action, of: item.attributes, by: author, at: now)
    }

    /// Removes one version. What was kept only for the sake of the version in use goes with that.
    mutating func removeVersion(_ entry: Snapshot.Entry, by author: Author) throws(KeychainError) {
        let name = entry.attributes.name
        try remove(entry)
        if entry.attributes.stage == .current {
            for stage in [Stage.previous, .renewing] { discardVersion(stage, of: name) }
        }
        try note(.removed, of: entry.attributes, by: author, at: .now)
    }

    mutating func discardVersion(_ stage: Stage, of name: String) {
        if let entry = version(stage, of: name) { discard(entry.id) }
    }

    /// Only one version can wait. Storing the same certificate again is no removal on the trail.
    private mutating func removeSuccessor(toMakeRoomFor new: Attributes, by author: Author)
        throws(KeychainError)
    {
        guard let waiting = successor(of: new.name) else { return }
        if waiting.attributes.chain.first == new.chain.first {
            try remove(waiting)
        } else {
            try removeVersion(waiting, by: author)
        }
    }

    private func isValid(_ name: String, at now: Timestamp) -> Bool {
        version(.current, of: name)?.attributes.validity(at: now) == .valid
    }

    private func stage(for new: Attributes, at now: Timestamp) throws(KeychainError) -> Stage {
        if new.stage == .staged { return .staged }
        let name = new.name
        guard isValid(name, at: now) else { return .current }
        switch validity(of: new, at: now) {
        case .valid: return .current
        case .early: return .next
        case .expired, nil:
            func isSpare(_ entry: Snapshot.Entry?) -> Bool {
                entry == nil || entry?.attributes.validity(at: now) == .expired
            }
            if isSpare(successor(of: name)) { return .staged }
            if isSpare(version(.previous, of: name)) { return .previous }
            throw KeychainError(
                .duplicateItem,
                "the certificate or its CA has expired, and every version of \(name.quoted) is better",
                hint: "to keep it all the same, import it under another name")
        }
    }

    private mutating func makeCurrent(_ item: Item, at now: Timestamp) throws(KeychainError) {
        let name = item.attributes.name
        let leaf = item.attributes.chain.first
        for stage in [Stage.next, .staged, .previous]
        where version(stage, of: name)?.attributes.chain.first == leaf {
            discardVersion(stage, of: name)
        }
        // A renewal that is under way was asked for on behalf of the version that now gives way.
        discardVersion(.renewing, of: name)
        if let old = version(.current, of: name), old.attributes.chain.first != leaf {
            try keep(old, replacedBy: item.attributes, at: now)
        }
        try put(item.moved(to: .current, at: now))
        try changeHistory(of: name) { $0.renewal = RenewalState() }
    }

    private mutating func keep(_ old: Snapshot.Entry, replacedBy new: Attributes, at now: Timestamp)
        throws(KeychainError)
    {
        // Another device's key cannot be opened here, but it can be replaced.
        guard var kept = try? item(in: old) else { return }
        // Whoever narrows the access to an identity does not mean to leave its old key open.
        kept.attributes.group = new.group
        kept.attributes.isExportable = kept.attributes.isExportable && new.isExportable
        // A post-dated certificate is in use only for want of a valid one, and its time is still to come.
        let stillWaits =
            old.attributes.validity(at: now) == .early && new.validity(at: now) != .early
            && successor(of: new.name) == nil
        try seal(kept.moved(to: stillWaits ? .next : .previous, at: now))
    }
}

extension Item {
    /// The time of the move is kept, since a previous version's time runs out from then.
    func moved(to stage: Stage, at now: Timestamp) -> Item {
        var moved = self
        moved.attributes.fields[.stage] = stage.rawValue
        moved.attributes.modified = now
        return moved
    }
}
