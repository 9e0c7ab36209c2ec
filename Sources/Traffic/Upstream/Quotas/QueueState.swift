/// The decisions of one limit: who gets a permit, who waits, and who is turned away. Parties take turns, and
/// each one's tickets get permits in order of arrival. It has no lock and no clock.
struct QueueState<Ticket: Hashable, Party: Hashable> {
    enum Standing { case admitted, waiting, turnedAway }

    /// The permits that are out, counting those that an admitted ticket has yet to claim.
    private(set) var taken = 0
    private(set) var waitingCount = 0
    private var limit = 0
    /// The parties that have tickets waiting. The first is served next.
    private var rotation: [Party] = []
    private var lines: [Party: [Ticket]] = [:]
    private var parties: [Ticket: Party] = [:]
    private var admitted: Set<Ticket> = []
    /// How many tickets have been served ahead of the one that is now next.
    private var overtakes = 0

    var next: Ticket? { rotation.first.flatMap { lines[$0]?.first } }

    func waiting(where isWanted: (Ticket) -> Bool) -> [Ticket] {
        rotation.flatMap { lines[$0] ?? [] }.filter(isWanted)
    }

    /// The ticket that gets an idle connection, or nil if that must be closed for the next in line. A later
    /// ticket may go first, because otherwise nearly every request of a busy partner would cost a handshake.
    /// The next in line is overtaken at most twice for each of the other connections, one of which may suit it.
    func taker(ofConnectionFor canUse: (Ticket) -> Bool) -> Ticket? {
        guard let next else { return nil }
        if canUse(next) { return next }
        guard overtakes < 2 * (limit - 1) else { return nil }
        for party in rotation {
            if let ticket = lines[party]?.first(where: canUse) { return ticket }
        }
        return nil
    }

    /// Takes a permit if one is free and nobody waits for it.
    mutating func takeFree(limit: Int) -> Bool {
        self.limit = limit
        guard taken < limit, waitingCount == 0 else { return false }
        taken += 1
        return true
    }

    /// Returns the tickets whose standing this has settled. A full queue turns away the newest ticket of the
    /// party that has the most, so one party cannot keep the others out.
    mutating func join(_ ticket: Ticket, as party: Party, limit: Int, room: Int) -> [Ticket] {
        self.limit = limit
        if lines[party] == nil { rotation.append(party) }
        lines[party, default: []].append(ticket)
        parties[ticket] = party
        waitingCount += 1
        let settled = admitWhileFree()
        guard waitingCount > room else { return settled }
        let ownCount = lines[party]?.count ?? 0
        let longest = lines.values.max { $0.count < $1.count } ?? []
        guard let surplus = longest.count > ownCount ? longest.last : ticket else { return settled }
        remove(surplus, wasServed: false)
        return settled + [surplus]
    }

    /// A ticket is told once that it is admitted, and then holds a permit.
    mutating func claim(_ ticket: Ticket) -> Standing {
        if admitted.remove(ticket) != nil { return .admitted }
        return parties[ticket] == nil ? .turnedAway : .waiting
    }

    /// For a ticket that no longer needs a permit. Returns the tickets that this admits.
    mutating func leave(_ ticket: Ticket, wasServed: Bool) -> [Ticket] {
        if admitted.remove(ticket) != nil { return release() }
        remove(ticket, wasServed: wasServed)
        return []
    }

    /// Gives a permit back, and returns the tickets that this admits.
    mutating func release() -> [Ticket] {
        taken -= 1
        return admitWhileFree()
    }

    private mutating func admitWhileFree() -> [Ticket] {
        var tickets: [Ticket] = []
        while taken < limit, let ticket = next {
            remove(ticket, wasServed: true)
            admitted.insert(ticket)
            taken += 1
            tickets.append(ticket)
        }
        return tickets
    }

    private mutating func remove(_ ticket: Ticket, wasServed: Bool) {
        guard let party = parties.removeValue(forKey: ticket),
            let index = lines[party]?.firstIndex(of: ticket)
        else { return }
        if ticket == next {
            overtakes = 0
        } else if wasServed {
            overtakes += 1
        }
        lines[party]?.remove(at: index)
        waitingCount -= 1
        if lines[party]?.isEmpty == true { lines[party] = nil }
        if wasServed || lines[party] == nil { rotation.removeAll { $0 == party } }
        if wasServed, lines[party] != nil { rotation.append(party) }
    }
}
