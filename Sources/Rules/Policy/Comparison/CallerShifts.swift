/// The clients that come to pass for another caller. Where networks, service accounts or certificate names
/// overlap, the narrowest wins, so even removing a caller can hand its clients the access of a wider one.
struct CallerShifts {
    let old: CallerTable
    let new: CallerTable

    var changes: [Change] {
        let callers = old.all + new.all
        return shifts(of: callers.flatMap(\.networks)) { $0.caller(within: $1) }
            + shifts(of: callers.compactMap(\.serviceAccount)) { $0.caller(runningAs: $1) }
            + shifts(of: callers.compactMap(\.certificate)) { $0.caller(showing: $1) }
    }

    private func shifts<Clients>(of groups: [Clients], owner: (CallerTable, Clients) -> Caller?) -> [Change] {
        groups.compactMap { clients in
            guard let before = owner(old, clients), let after = owner(new, clients), before.name != after.name
            else { return nil }
            return Change(
                effect: .loosens, key: ConfigurationReader.Key.callers.rawValue,
                text: "\(clients) now passes for \(after.name), in place of \(before.name)",
                place: after.place)
        }
    }
}
