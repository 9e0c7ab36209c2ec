import Support

/// Java's own key stores, which OpenSSL cannot read.
package enum JavaKeyStore {
    private static let formats: [[UInt8]: String] = [
        [0xFE, 0xED, 0xFE, 0xED]: "JKS", [0xCE, 0xCE, 0xCE, 0xCE]: "JCEKS",
    ]

    /// How to convert the file. Nil if it is no such store.
    package static func problem(ifIn bytes: [UInt8]) -> Problem? {
        formats[Array(bytes.prefix(4))].map { format in
            Problem(
                "this is a Java key store in the \(format) format, which only Java reads",
                hint: "convert it: keytool -importkeystore -srckeystore FILE -srcstoretype \(format) "
                    + "-destkeystore NEW.p12 -deststoretype PKCS12")
        }
    }
}
