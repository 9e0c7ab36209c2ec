import PKI
import Policy
import Support
import Trust

/// Something that stops working at a known time.
struct Expiry: Sendable, JSONRepresentable {
    enum Thing: Hashable, Sendable {
        case identity(String)
        case authority
        /// A set of pins with an `expires` date. A nil pattern stands for `defaults`.
        case pins(HostPattern?)
        case pinnedCertificate(HostPattern?, Pin)
    }

    let thing: Thing
    let time: Timestamp
    private(set) var subject: String?
    private(set) var place: SourceLine?

    var json: JSON {
        switch thing {
        case .identity(let name): json(type: "identity", name: name)
        case .authority: json(type: "ca", name: "ca.pem")
        case .pins(let pattern): json(type: "pins", name: pattern.label)
        case .pinnedCertificate(let pattern, let pin):
            json(type: "pinned-certificate", name: pattern.label, pin: pin)
        }
    }

    private func json(type: String, name: String, pin: Pin? = nil) -> JSON {
        ["type": type, "name": name, "time": time, "subject": subject, "pin": pin, "rule": place]
    }
}

extension Expiry {
    init(_ thing: Thing, of certificate: Certificate, at place: SourceLine? = nil) {
        self.init(thing: thing, time: certificate.notAfter, subject: certificate.subject, place: place)
    }

    /// When each set of pins and each pinned certificate expires, soonest first. A pinned certificate is
    /// known from the file that names it, or from a host that serves it. If several certificates have the
    /// pinned key, the last to expire counts.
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
        let latestFirst = all.sorted { $0.time > $1.time }
        var listed: Set<Thing> = []
        let latestOfEach = latestFirst.filter { listed.insert($0.thing).inserted }
        return latestOfEach.reversed()
    }
}

extension HostPattern? {
    var label: String { self?.description ?? "defaults" }
}
