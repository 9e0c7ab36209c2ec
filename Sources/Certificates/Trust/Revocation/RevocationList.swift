import COpenSSL
import PKI
import Support

/// A parsed CRL. Holding one says nothing about who signed it.
package final class RevocationList: Hashable, Sendable {
    package static let fileSizeLimit = 32 << 20

    /// An `X509_CRL`, valid while this object lives. It is sorted once, here, and only read afterwards.
    private nonisolated(unsafe) let pointer: OpaquePointer
    private let digest: [UInt8]
    /// Which certificates the list covers. Nil if its issuing distribution point cannot be read.
    let scope: ListScope?
    let period: StatusPeriod
    /// Why the list cannot show that a certificate is good, whoever signed it.
    let flaw: String?
    /// The CRL number: big-endian, without leading zeros.
    private let number: [UInt8]?
    /// For a delta CRL, the number of the oldest complete one that it updates.
    private let baseNumber: [UInt8]?
    /// Whether each key signed the list. It is remembered because checking a signature means hashing the whole list.
    private let signatures = Memo<Pin, Bool>(capacity: 16)

    private init?(der: [UInt8]) {
        guard let list = decodeDER(der, freeing: X509_CRL_free, with: { d2i_X509_CRL(nil, $0, $1) }) else {
            return nil
        }
        defer { ERR_clear_error() }
        let extensions = Extensions(X509_CRL_get0_extensions(list), of: nil)
        func integer(_ identifier: Int32) -> [UInt8]? {
            extensions.decoded(identifier) { [UInt8](asn1: $0.assumingMemoryBound(to: ASN1_INTEGER.self)) }
        }
        pointer = list
        digest = der.sha256
        scope = ListScope(extensions: extensions, issuer: X509_CRL_get_issuer(list))
        period = StatusPeriod(
            thisUpdate: X509_CRL_get0_lastUpdate(list), nextUpdate: X509_CRL_get0_nextUpdate(list))
        number = integer(NID_crl_number)
        baseNumber = integer(NID_delta_crl)
        flaw =
            if !Self.understands(list, extensions: extensions) {
                "has a critical extension that is not understood"
            } else if number == nil {
                "has no CRL number (`openssl ca` adds one when `crlnumber` is set)"
            } else { nil }
        OPENSSL_sk_sort(X509_CRL_get_REVOKED(list))
    }

    deinit { X509_CRL_free(pointer) }

    /// The lists in a PEM or DER file: at least one. `passOver` is called for each other thing in the file.
    package static func all(
        in bytes: [UInt8], from file: FilePath, passOver: (KeyFile.Entry) -> Void = { _ in }
    ) throws(Problem) -> [RevocationList] {
        if let list = RevocationList(der: bytes) { return [list] }
        var lists: [RevocationList] = []
        let selection = try PEMSelection(labelled: ["X509 CRL"], in: bytes, from: file)
        for block in selection.blocks {
            guard let list = RevocationList(der: block.der) else {
                throw Problem(
                    "this is not a valid CRL", at: SourceLine(file: file, line: block.line),
                    hint: "get the file again from the CA")
            }
            lists.append(list)
        }
        guard !lists.isEmpty else {
            throw Problem(
                "the file holds no CRL", at: SourceLine(file: file),
                hint: "give a PEM file with a BEGIN X509 CRL line, or a DER file")
        }
        for entry in selection.others { passOver(entry) }
        return lists
    }

    /// The lists in a fetched body, which is parsed once however often it is shown. None if it is garbage.
    static func fetched(_ body: [UInt8]) -> [RevocationList] {
        parsedBodies.value(for: Body(bytes: body), cost: body.count + 4096) {
            (try? all(in: body, from: "")) ?? []
        }
    }

    package var issuer: String { distinguishedName(issuerName) }
    package var thisUpdate: Timestamp { period.start }
    package var nextUpdate: Timestamp? { Timestamp(asn1: X509_CRL_get0_nextUpdate(pointer)) }

    var issuerName: OpaquePointer? { X509_CRL_get_issuer(pointer) }
    var signatureAlgorithm: Int32 { X509_CRL_get_signature_nid(pointer) }
    var isDelta: Bool { X509_CRL_get_ext_by_NID(pointer, NID_delta_crl, -1) >= 0 }
    var source: String { "the CRL of \(issuer.quoted)" }

    var deltaAddresses: [String] { Extensions(X509_CRL_get0_extensions(pointer), of: self).deltaAddresses }

    func isSigned(by signer: Certificate) -> Bool {
        guard X509_NAME_cmp(issuerName, signer.subjectName) == 0, signer.allows(keyUsage: KU_CRL_SIGN) else {
            return false
        }
        return signatures.value(for: signer.pin) {
            X509_get0_pubkey(signer.pointer).map { X509_CRL_verify(pointer, $0) } == 1
        }
    }

    /// Whether this is a delta CRL that brings `complete` up to date (RFC 5280, 5.2.4).
    func updates(_ complete: RevocationList) -> Bool {
        func precedes(_ left: [UInt8], _ right: [UInt8]) -> Bool {
            left.count == right.count ? left.lexicographicallyPrecedes(right) : left.count < right.count
        }
        guard let baseNumber, let number, let held = complete.number else { return false }
        return scope == complete.scope && !precedes(held, baseNumber) && precedes(held, number)
    }

    /// The list's entry for a certificate. In a delta CRL it may be one that lifts a hold.
    func entry(for certificate: Certificate) -> Revocation? {
        var entry: OpaquePointer?
        guard X509_CRL_get0_by_cert(pointer, &entry, certificate.pointer) > 0 else { return nil }
        let reason = Extensions(X509_REVOKED_get0_extensions(entry), of: self).decoded(NID_crl_reason) {
            Int32(clamping: ASN1_ENUMERATED_get($0.assumingMemoryBound(to: ASN1_ENUMERATED.self)))
        }
        return Revocation(
            time: Timestamp(asn1: X509_REVOKED_get0_revocationDate(entry)),
            reason: reason ?? Revocation.noReason,
            source: source)
    }

    /// Whether every critical extension, of the list and of its entries, is one that this module handles.
    private static func understands(_ list: OpaquePointer, extensions: Extensions) -> Bool {
        let known = [NID_issuing_distribution_point, NID_delta_crl, NID_authority_key_identifier]
        return extensions.critical.allSatisfy(known.contains)
            && stackElements(X509_CRL_get_REVOKED(list)).allSatisfy { element in
                let entry = OpaquePointer(element)
                if X509_REVOKED_get_ext_by_critical(entry, 1, -1) < 0 { return true }
                let critical = Extensions(X509_REVOKED_get0_extensions(entry), of: nil).critical
                return critical == [NID_certificate_issuer]
            }
    }

    /// A fetched body as a cheap key. Only its last bytes, which are the signature, are hashed, and arrays
    /// that share storage compare in constant time.
    private struct Body: Hashable {
        let bytes: [UInt8]

        func hash(into hasher: inout Hasher) { hasher.combine(bytes.suffix(64)) }
    }

    private static let parsedBodies = Memo<Body, [RevocationList]>(capacity: 48 << 20)

    package static func == (left: RevocationList, right: RevocationList) -> Bool {
        left.digest == right.digest
    }
    package func hash(into hasher: inout Hasher) { hasher.combine(digest) }
}
