import Addresses
import COpenSSL
import PKI
import Support

extension Certificate {
    /// Only the subject alternative name counts, and a wildcard only as the whole of the first label.
    func mismatch(with host: HostName) -> Finding? {
        let flags = UInt32(X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS)
        let result =
            host.address.map { X509_check_ip(pointer, $0.bytes, $0.bytes.count, flags) }
            ?? X509_check_host(pointer, host.text, host.text.utf8.count, flags, nil)
        if result == 1 { return nil }

        let entry = "subjectAltName=\(host.address == nil ? "DNS" : "IP"):\(host)"
        var finding = Finding(
            kind: .hostnameMismatch,
            detail: "the certificate \(label) has no subject alternative name (SAN), and a common name "
                + "does not count, so it is not valid for \(host)",
            fix: "have it issued again with \(entry)", certificate: self)
        let names = alternativeNames
        if host.address != nil, dnsNames.contains(host.text) {
            finding.detail = "the certificate \(label) lists \(host) as a DNS name, not as an IP address"
        } else if !names.isEmpty {
            let more = names.count > 5 ? " and \(names.count - 5) more" : ""
            let listed = names.prefix(5).map(\.quoted).joined(separator: ", ")
            finding.detail = "the certificate is for \(listed)\(more), not for \(host)"
            finding.fix = "call the origin by a name in its certificate, or \(finding.fix)"
        } else if extensions.contains(NID_subject_alt_name) {
            finding.detail = "the subject alternative name of \(label) holds no readable host name or address"
        }
        return finding
    }
}
