import PKI
import Policy
import Support
import Trust

/// Something that stops working at a known time.
struct Expiry: Sendable, JSONRepresentable {
    enum Thing: Hashable, Sendable {
        case identity(String)
        case authority
        /// A nil pattern is `defaults`.
        case pins(HostPattern?)
        case pinnedCertificate(HostPattern?, Pin)
    }

    let thing: Thing
    let time: Timestamp
    private(set) var subject: String?
    private(set) var place: SourceLine?

    var json: JSON {
        let (type, name, pin): (String, String, Pin?) =
            switch thing {
            case .identity(let name): ("identity", name, nil)
            case .authority: ("ca", "ca.pem", nil)
            case .pins(let pattern): ("pins", pattern.label, nil)
            case .pinnedCertificate(let pattern, let pin): ("pinned-certificate", pattern.label, pin)
            }
        return ["type": type, "name": name, "time": time, "subject": subject, "pin": pin, "rule": place]
    }
}

extension Expiry {
    init(_ thing: Thing, of certificate: Certificate, at place: SourceLine? = nil) {
        self.init(thing: thing, time: certificate.notAfter, subject: certificate.subject, place: place)
    }

    /// A pinned certificate is known from the file that names it, or from a host that serves it. Of several
    /// with one key, the last to expire counts.
    static func ofPins(in configuration: Configuration, seenAt hosts: [HostSurvey]) -> [Expiry] {
        var all: [Expiry] = []
        for stated in configuration.statedPins {
            if let day = stated.pins.expires {
                all.append(Expiry(thing: .pins(stated.pattern), time: day.start, place: stated.place))
            }
            for pin in stated.pins.all {
                all += configuration.certificates(pinnedAs: pin).map {
                    Expiry(.pinnedCertificate(stated.pattern, pin), of: $0, at: stated.place)
                }
            }
        }
        for host in hosts {
            all += host.pinnedCertificates.map {
                Expiry(
                    .pinnedCertificate(host.rule.pattern(of: .pins), $0.pin), of: $0,
                    at: host.rule.place(of: .pins))
            }
        }
        var met: Set<Thing> = []
        return all.sorted { $0.time > $1.time }.filter { met.insert($0.thing).inserted }.reversed()
    }
}

extension HostPattern? {
    var label: String { self?.description ?? "defaults" }
}
