// PKI holds certificates and keys as values, over OpenSSL. It judges nothing: the module Trust does that.
//
// `Certificate`, `PublicKey` and `PrivateKey` each own one OpenSSL object, and a `Pin` is a key's hash. A
// `Signer` signs without exposing its key, an `Identity` joins one to its certificate, and a
// `CertificateDraft` issues new certificates. `KeyFile` reads the files that hold them.

import Addresses
import COpenSSL
import Support

/// A parsed X.509 certificate. Holding one says nothing about whether it is trusted.
package final class Certificate: Hashable, Sendable {
    /// An `X509`, which nothing changes, valid while this object lives.
    package nonisolated(unsafe) let pointer: OpaquePointer
    package let der: [UInt8]

    package init(retaining lent: OpaquePointer) {
        X509_up_ref(lent)
        pointer = lent
        der = encodeDER { i2d_X509(lent, $0) }
    }

    package convenience init?(der: [UInt8]) { self.init(der: der, in: nil) }

    /// Far quicker, but `publicKey` is nil, and so no signature can be checked with it.
    package static func leavingKeyEncoded(der: [UInt8]) -> Certificate? {
        Certificate(der: der, in: keylessLibrary)
    }

    private init?(der: [UInt8], in library: OpaquePointer?) {
        let decoded = decodeDER(der, freeing: X509_free) {
            ASN1_item_d2i_ex(nil, $0, $1, X509_it(), library, nil)
        }
        guard let x509 = decoded else { return nil }
        pointer = x509
        self.der = der
    }

    deinit { X509_free(pointer) }

    package var pem: String { PEMBlock(label: "CERTIFICATE", der: der).text }
    package var subject: String { distinguishedName(X509_get_subject_name(pointer)) }
    package var issuer: String { distinguishedName(X509_get_issuer_name(pointer)) }

    /// The serial number in hexadecimal, as `openssl x509 -serial` prints it.
    package var serialText: String {
        printedText { i2a_ASN1_INTEGER($0, X509_get0_serialNumber(pointer)) }
    }

    /// An unreadable date counts as one at which the certificate is never valid.
    package var notBefore: Timestamp { Timestamp(asn1: X509_get0_notBefore(pointer)) ?? .distantFuture }
    package var notAfter: Timestamp { Timestamp(asn1: X509_get0_notAfter(pointer)) ?? Timestamp(seconds: 0) }

    /// The hash of the key as the certificate encodes it, so it exists even when OpenSSL cannot use the key.
    package var pin: Pin {
        Pin(subjectPublicKeyInfo: encodeDER { i2d_X509_PUBKEY(X509_get_X509_PUBKEY(pointer), $0) })
    }

    package var publicKey: PublicKey? {
        defer { ERR_clear_error() }
        return X509_get0_pubkey(pointer).map(PublicKey.init(retaining:))
    }

    package var isAuthority: Bool {
        defer { ERR_clear_error() }
        return X509_check_ca(pointer) != 0
    }

    /// Whether names and key identifiers say that `other` issued this. No signature is checked.
    package func namesAsIssuer(_ other: Certificate) -> Bool {
        defer { ERR_clear_error() }
        return X509_check_issued(other.pointer, pointer) == X509_V_OK
    }

    /// Whether the subject is also the issuer.
    package var isSelfIssued: Bool {
        X509_NAME_cmp(X509_get_subject_name(pointer), X509_get_issuer_name(pointer)) == 0
    }

    /// The DNS names, addresses and URIs in the subject alternative name, safe to print.
    package var alternativeNames: [String] {
        let names = OpaquePointer(X509_get_ext_d2i(pointer, NID_subject_alt_name, nil, nil))
        defer { GENERAL_NAMES_free(names) }
        ERR_clear_error()
        return stackElements(names).compactMap { element in
            let name = element.assumingMemoryBound(to: GENERAL_NAME.self).pointee
            switch name.type {
            case GEN_DNS, GEN_URI: return String(decoding: [UInt8](asn1: name.d.ia5), as: UTF8.self).printable
            case GEN_IPADD: return IPAddress(bytes: [UInt8](asn1: name.d.ip))?.description
            default: return nil
            }
        }
    }

    package static func == (left: Certificate, right: Certificate) -> Bool { left.der == right.der }

    /// Hashes only the end of the signature, which tells certificates apart as well as the whole would.
    package func hash(into hasher: inout Hasher) { hasher.combine(der.suffix(32)) }
}
