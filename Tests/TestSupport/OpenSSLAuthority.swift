import PKI
import Support

/// A certificate made by the `openssl` command, which can in turn issue certificates, CRLs and OCSP
/// responses. It shares no code with the product, so it is an independent witness.
package struct OpenSSLAuthority: Sendable {
    package let scratch: Scratch
    /// The stem of its files: `NAME.pem`, `NAME.key`.
    package let name: String
    package let certificate: Certificate

    package static let ecKey = "ec -pkeyopt ec_paramgen_curve:P-256"

    /// A root as `openssl req -x509` makes it by default.
    package static func root(
        _ name: String = "root", key: String = ecKey, options: String = "", in folder: Scratch? = nil
    ) throws -> OpenSSLAuthority {
        let scratch = try folder ?? Scratch()
        try scratch.shell(
            "openssl req -x509 -newkey \(key) -nodes -keyout \(name).key -out \(name).pem -subj /CN=\(name) "
                + "-days 3650 \(options)")
        return try OpenSSLAuthority(name, in: scratch)
    }

    private init(_ name: String, in scratch: Scratch) throws {
        self.scratch = scratch
        self.name = name
        certificate = try Certificate.all(inFile: scratch["\(name).pem"])[0]
        try scratch.write("\(name).index", "")
        try scratch.write("\(name).number", "01\n")
    }

    /// `extensions` are lines of an OpenSSL extension file.
    package func issue(
        _ child: String, _ extensions: [String], key: String = ecKey, days: Int = 90, options: String = ""
    ) throws -> OpenSSLAuthority {
        try scratch.write("\(child).ext", extensions.joined(separator: "\n") + "\n")
        try scratch.shell(
            """
            openssl req -newkey \(key) -nodes -keyout \(child).key -out \(child).csr -subj /CN=\(child)
            openssl x509 -req -in \(child).csr -CA \(name).pem -CAkey \(name).key -days \(days) \
                -extfile \(child).ext -out \(child).pem \(options)
            """)
        let issued = try OpenSSLAuthority(child, in: scratch)
        try ca("-valid \(child).pem")
        return issued
    }

    package func intermediate(_ child: String, _ extensions: String...) throws -> OpenSSLAuthority {
        try issue(child, ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign,cRLSign"] + extensions)
    }

    package func server(_ host: String, _ extensions: String...) throws -> OpenSSLAuthority {
        try issue(host, ["subjectAltName=DNS:\(host)"] + extensions)
    }

    package func revoke(_ child: OpenSSLAuthority, reason: String = "keyCompromise") throws {
        try ca("-revoke \(child.name).pem -crl_reason \(reason)")
    }

    /// A PEM CRL, also left in `NAME.crl`.
    package func revocationList(
        options: String = "-crldays 7", extensions: [String] = [], isNumbered: Bool = true
    ) throws -> [UInt8] {
        try ca("-gencrl -out \(name).crl \(options)", listExtensions: extensions, isNumbered: isNumbered)
        return try scratch["\(name).crl"].read(limit: 1 << 26)
    }

    /// A DER OCSP response, also left in `NAME.ocsp`.
    package func response(
        about child: OpenSSLAuthority, signedBy signer: OpenSSLAuthority? = nil, hash: String = "sha1",
        options: String = "-ndays 2"
    ) throws -> [UInt8] {
        try scratch.shell(
            "openssl ocsp -issuer \(name).pem -\(hash) -cert \(child.name).pem -no_nonce -reqout request")
        return try response(to: scratch["request"].read(limit: 1 << 16), signedBy: signer, options: options)
    }

    package func response(
        to request: [UInt8], signedBy signer: OpenSSLAuthority? = nil, options: String = "-ndays 2"
    ) throws -> [UInt8] {
        let signer = (signer ?? self).name
        try scratch.write("request", bytes: request)
        try scratch.shell(
            "openssl ocsp -index \(name).index -CA \(name).pem -rsigner \(signer).pem -rkey \(signer).key "
                + "-reqin request -respout \(name).ocsp \(options)")
        return try scratch["\(name).ocsp"].read(limit: 1 << 16)
    }

    private func ca(_ arguments: String, listExtensions: [String] = [], isNumbered: Bool = true) throws {
        try scratch.write(
            "\(name).cnf",
            """
            [ca]
            default_ca = own
            [own]
            database = \(name).index
            certificate = \(name).pem
            private_key = \(name).key
            default_md = default
            unique_subject = no
            \(isNumbered ? "crlnumber = \(name).number" : "")
            \(listExtensions.isEmpty ? "" : "crl_extensions = list")
            [list]
            \(listExtensions.joined(separator: "\n"))

            """)
        try scratch.shell("openssl ca -config \(name).cnf \(arguments)")
    }
}
