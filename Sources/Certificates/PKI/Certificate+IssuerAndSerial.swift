import COpenSSL
import Support

/// The texts by which a partner may expect a certificate to be named.
extension Certificate {
    /// The attributes that RFC 2253 has a keyword for.
    private static let keywords = [
        NID_commonName: "CN", NID_localityName: "L", NID_stateOrProvinceName: "ST", NID_organizationName: "O",
        NID_organizationalUnitName: "OU", NID_countryName: "C", NID_streetAddress: "STREET",
        NID_domainComponent: "DC", NID_userId: "UID",
    ]

    /// In lower case, without leading zeros.
    package var hexSerial: String {
        let digits = [UInt8](asn1: X509_get0_serialNumber(pointer)).hex.drop { $0 == "0" }
        return digits.isEmpty ? "0" : String(digits)
    }

    package var decimalSerial: String {
        let number = ASN1_INTEGER_to_BN(X509_get0_serialNumber(pointer), nil)
        defer { BN_free(number) }
        guard number != nil, let digits = BN_bn2dec(number) else { return "" }
        defer { shim_free(digits) }
        return String(cString: digits)
    }

    /// The issuer as Java writes it: unlike in `issuer`, an attribute that RFC 2253 has no keyword for is
    /// spelled as its object identifier and its value's DER.
    package var strictIssuer: String {
        let name = X509_get_issuer_name(pointer)
        let entries = (0..<X509_NAME_entry_count(name)).map { X509_NAME_get_entry(name, $0) }
        let bySet = Dictionary(grouping: entries) { X509_NAME_ENTRY_set($0) }
        return bySet.sorted { $0.key > $1.key }
            .map { $0.value.map(Self.strictText).joined(separator: "+") }
            .joined(separator: ",")
    }

    private static func strictText(of entry: OpaquePointer?) -> String {
        func value(_ flags: Int32) -> String {
            printedText { ASN1_STRING_print_ex($0, X509_NAME_ENTRY_get_data(entry), UInt(flags)) }
        }
        let type = X509_NAME_ENTRY_get_object(entry)
        if let keyword = keywords[OBJ_obj2nid(type)] {
            return
                "\(keyword)=\(value(ASN1_STRFLGS_ESC_2253 | ASN1_STRFLGS_ESC_CTRL | ASN1_STRFLGS_UTF8_CONVERT))"
        }
        var digits = [CChar](repeating: 0, count: 128)
        OBJ_obj2txt(&digits, 128, type, 1)
        let identifier = String(
            decoding: digits.prefix { $0 != 0 }.map(UInt8.init(truncatingIfNeeded:)), as: UTF8.self)
        return "\(identifier)=\(value(ASN1_STRFLGS_DUMP_ALL | ASN1_STRFLGS_DUMP_DER).lowercased())"
    }
}
