import Support

/// A signed JSON Web Token, taken apart but not verified.
struct WebToken {
    let header: Members
    let claims: Members

    init?(_ text: String) {
        let parts = text.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
        guard parts.count == 3,
            let header = [UInt8](base64URL: parts[0]).flatMap(Members.init(json:)),
            let claims = [UInt8](base64URL: parts[1]).flatMap(Members.init(json:))
        else { return nil }
        self.header = header
        self.claims = claims
    }
}
