import COpenSSL
import Support

extension Certificate {
    /// Room for any system's bundle of roots many times over.
    package static let fileSizeLimit = 16 << 20

    /// The certificates in a PEM, DER or PKCS#7 file, in the file's order: at least one.
    package static func all(in bytes: [UInt8], from file: FilePath) throws(Problem) -> [Certificate] {
        if let certificates = decode(bytes) { return certificates }
        var certificates: [Certificate] = []
        for block in try PEMBlock.all(in: bytes, from: file) where labels.contains(block.label) {
            guard let decoded = decode(block.der) else {
                throw Problem(
                    "this is not a valid certificate", at: SourceLine(file: file, line: block.line),
                    hint: "get the file again from whoever issued it")
            }
            certificates += decoded
        }
        guard !certificates.isEmpty else {
            throw Problem(
                "the file holds no certificate", at: SourceLine(file: file),
                hint: "give a PEM file with a BEGIN CERTIFICATE line, or a DER or PKCS#7 file")
        }
        return certificates
    }

    package static func all(inFile file: FilePath) throws(Problem) -> [Certificate] {
        try all(in: file.read(limit: fileSizeLimit), from: file)
    }

    private static let labels: Set<String> = ["CERTIFICATE", "X509 CERTIFICATE", "PKCS7"]

    private static func decode(_ der: [UInt8]) -> [Certificate]? {
        if let certificate = Certificate(der: der) { return [certificate] }
        let free: (OpaquePointer?) -> Void = { PKCS7_free(UnsafeMutablePointer($0)) }
        guard let bundle = decodeDER(der, freeing: free, with: { OpaquePointer(d2i_PKCS7(nil, $0, $1)) })
        else { return nil }
        defer { free(bundle) }
        let contents = UnsafePointer<PKCS7>(bundle).pointee
        guard OBJ_obj2nid(contents.type) == NID_pkcs7_signed else { return nil }
        let members = stackElements(contents.d.sign?.pointee.cert)
        return members.isEmpty ? nil : members.map { Certificate(retaining: OpaquePointer($0)) }
    }
}
