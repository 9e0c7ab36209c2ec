import Addresses
import Support

package struct CallerName: Hashable, Comparable, Sendable, JSONString {
    package let text: String

    package init(_ text: String) { self.text = text }

    package var description: String { text }

    package static func < (left: Self, right: Self) -> Bool { left.text < right.text }
}

/// Who may use the gateway. When it is empty, anyone who can reach a listener may.
package struct CallerTable: Sendable {
    package private(set) var names: Set<CallerName> = []
    private var networks: [IPRange: (caller: CallerName, place: SourceLine)] = [:]
    private var lengths = PrefixLengths()

    package var isEmpty: Bool { names.isEmpty }

    /// The most specific network wins.
    package func caller(at address: IPAddress) -> CallerName? {
        lengths.ranges(around: address).lazy.compactMap { networks[$0]?.caller }.first
    }

    mutating func declare(_ caller: CallerName) { names.insert(caller) }

    mutating func assign(_ network: IPRange, to caller: CallerName, at place: SourceLine) throws(Problem) {
        if let earlier = networks[network], earlier.caller != caller {
            throw Problem(
                "\(network) already belongs to the caller \(earlier.caller.text.quoted) at \(earlier.place)",
                at: place, hint: "give each network to one caller; a narrower one wins over a wider")
        }
        networks[network] = (caller, place)
        lengths.insert(network.prefixLength)
    }
}

/// The prefix lengths in use, so that a look-up tries at most one range of each.
struct PrefixLengths: Sendable {
    private var descending: [Int] = []

    mutating func insert(_ length: Int) {
        if !descending.contains(length) { descending = (descending + [length]).sorted(by: >) }
    }

    /// Narrowest first.
    func ranges(around address: IPAddress) -> [IPRange] {
        descending.compactMap { IPRange(around: address, prefixLength: $0) }
    }
}
