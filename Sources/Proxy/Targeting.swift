import Addresses
import HTTP
import Journal
import Policy
import Support
import Upstream

/// Why a request goes no further.
enum Rejection: Error {
    case malformed(MessageError)
    case refused(Refusal)
}

/// Works out, for one caller's connection, who is asking and where each request is to go.
struct Targeting {
    /// The last request's answer, which on a kept-alive connection is nearly always the next one's.
    struct Target {
        let destination: Destination
        /// Whether the request's own Host field names the destination, and can be passed on.
        let hasFittingHost: Bool
        fileprivate let form: RequestHead.Form
        fileprivate let authority: [UInt8]
        fileprivate let host: [UInt8]?
    }

    let client: SocketAddress
    /// Where the connection's CONNECT led.
    var tunnel: Endpoint? { didSet { last = nil } }
    private var last: Target?

    init(client: SocketAddress) { self.client = client }

    mutating func forget() { last = nil }

    /// Whether `head` goes where the last request went.
    func repeats(_ head: RequestHead) -> Bool {
        guard let last, last.form == head.form, last.authority.elementsEqual(head.authority) else {
            return false
        }
        return last.host?[...] == head.host
    }

    var hasFittingHost: Bool { last?.hasFittingHost ?? false }

    mutating func destination(of head: RequestHead, callers: CallerTable) throws(Rejection) -> Destination {
        if repeats(head), let last { return last.destination }
        let (endpoint, scheme) = try requested(by: head)
        let asker: Destination.Asker
        do { asker = .caller(try caller(among: callers, going: endpoint)) } catch { throw .refused(error) }
        let destination = Destination(
            tunnel ?? endpoint, scheme: tunnel == nil ? scheme : .https, asker: asker)
        let hostFits = head.host.map { Self.names(destination.endpoint, $0) } ?? false
        if let tunnel {
            if head.form != .origin, !Self.names(tunnel, head.authority) {
                throw .refused(
                    Self.fronting("URL", String(decoding: head.authority, as: UTF8.self), in: destination))
            }
            if let host = head.host, !hostFits {
                throw .refused(Self.fronting("Host", String(decoding: host, as: UTF8.self), in: destination))
            }
        }
        last = Target(
            destination: destination, hasFittingHost: hostFits, form: head.form,
            authority: Array(head.authority),
            host: head.host.map(Array.init))
        return destination
    }

    func caller(among callers: CallerTable, going endpoint: Endpoint) throws(Refusal) -> CallerName? {
        if callers.isEmpty { return nil }
        if let known = callers.caller(at: client.ip) { return known }
        let violation = Violation(
            .callerUnknown, .blocked, "\(client.ip) is not one of the gateway's callers",
            going: Destination(endpoint, asker: .caller(nil)))
        throw .violation(violation, fix: "add its network to a caller under `callers`")
    }

    static func fronting(_ place: String, _ name: String, in destination: Destination) -> Refusal {
        let detail =
            "the tunnel was opened to \(destination.endpoint), but the \(place) inside it names \(name.quoted)"
        return .violation(
            Violation(.hostFronting, .blocked, detail, going: destination),
            fix: "open a tunnel to the host that the request is for")
    }

    private func requested(by head: RequestHead) throws(Rejection) -> (Endpoint, Scheme) {
        switch (head.form, tunnel) {
        case (.authority, _?): throw .malformed(MessageError("CONNECT cannot be sent inside a tunnel"))
        case (_, let tunnel?): return (tunnel, .https)
        case (.origin, nil):
            throw .malformed(
                MessageError("this is a proxy: set HTTPS_PROXY to it, or send CONNECT or a full URL"))
        case (.authority, nil): return (try Self.endpoint(head.authority, defaultPort: nil), .https)
        case (.absolute(let scheme), nil):
            return (try Self.endpoint(head.authority, defaultPort: scheme.defaultPort), scheme)
        }
    }

    private static func endpoint(_ authority: ArraySlice<UInt8>, defaultPort: UInt16?) throws(Rejection)
        -> Endpoint
    {
        do throws(Problem) {
            let text = String(decoding: authority, as: UTF8.self)
            guard text.hasPrefix("[") || text.count(where: { $0 == ":" }) < 2 else {
                throw Problem("an IPv6 address needs brackets")
            }
            return try Endpoint(parsing: text, defaultPort: defaultPort)
        } catch {
            throw .malformed(MessageError(error.message))
        }
    }

    /// A missing port fits any, since clients often leave it out. Only ASCII fits, because an origin might
    /// map other spellings to some other name than the gateway does.
    private static func names(_ endpoint: Endpoint, _ authority: ArraySlice<UInt8>) -> Bool {
        authority.allSatisfy { $0 < 0x80 }
            && (try? self.endpoint(authority, defaultPort: endpoint.port)) == endpoint
    }
}
