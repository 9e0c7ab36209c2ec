import Addresses
import Support

extension Harness {
    /// The URLs that the gateway dials by itself, some of which come from a server's metadata or a certificate.
    static let urls = Harness(
        name: "urls",
        seeds: ["https://auth.test/token?tenant=1#top", "HTTP://[::1]:8080", "udp://127.0.0.1:514"].map(
            \.latin1)
    ) { input in
        let text = String(decoding: input, as: UTF8.self)
        let schemes: [AbsoluteURL.Scheme] = [.https, .http, .tcp, .udp]
        guard let url = AbsoluteURL(text, schemes: schemes) else { return false }
        precondition(input.allSatisfy { (0x21...0x7E).contains($0) })
        precondition(!url.origin.authority.utf8.contains(where: "@/?#".utf8.contains))
        precondition(url.path.isEmpty || url.path.hasPrefix("/"))
        // What goes in a log names the same place, and has no query.
        let shown = AbsoluteURL(url.withoutQuery, schemes: schemes)
        precondition(shown?.origin == url.origin)
        precondition(shown?.afterOrigin == url.path[...])
        return true
    }
}
