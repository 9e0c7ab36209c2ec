import COpenSSL
import Support

/// A failure inside OpenSSL, with the reasons that it queued.
package struct OpenSSLError: Error, Sendable, CustomStringConvertible {
    package let codes: [UInt]

    /// Empties this thread's error queue. An entry left there would be blamed on the next TLS call.
    @discardableResult
    package static func drainQueue() -> OpenSSLError {
        var codes: [UInt] = []
        while ERR_peek_error() != 0 { codes.append(ERR_get_error()) }
        return OpenSSLError(codes: codes)
    }

    package var description: String {
        codes.lazy.compactMap(ERR_reason_error_string).first.map { String(cString: $0) } ?? "unknown error"
    }
}

/// Turns OpenSSL's way of failing, a result below 1, into an error.
package func require(_ result: some BinaryInteger) throws(OpenSSLError) {
    guard result > 0 else { throw .drainQueue() }
}

/// Turns OpenSSL's other way of failing, a null pointer, into an error.
package func require<Value>(_ result: Value?) throws(OpenSSLError) -> Value {
    guard let result else { throw .drainQueue() }
    return result
}

/// A library context that has no algorithms. What is parsed in it keeps its public key encoded, which in
/// OpenSSL 3.0 saves nine tenths of the time.
nonisolated(unsafe) let keylessLibrary: OpaquePointer? = {
    let library = OSSL_LIB_CTX_new()
    // A context without any provider would load the default one.
    if library != nil { OSSL_PROVIDER_load(library, "null") }
    return library
}()

/// Runs a `d2i` function. Bytes left over after the value make it a failure.
package func decodeDER(
    _ der: [UInt8], freeing free: (OpaquePointer?) -> Void,
    with decode: (UnsafeMutablePointer<UnsafePointer<UInt8>?>, Int) -> OpaquePointer?
) -> OpaquePointer? {
    der.withUnsafeBufferPointer { bytes in
        var cursor = bytes.baseAddress
        let value = bytes.isEmpty ? nil : decode(&cursor, bytes.count)
        ERR_clear_error()
        guard cursor == bytes.baseAddress?.advanced(by: bytes.count) else {
            free(value)
            return nil
        }
        return value
    }
}

/// Runs an `i2d` function. Empty if it fails.
package func encodeDER(_ encode: (UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>) -> Int32) -> [UInt8] {
    var output: UnsafeMutablePointer<UInt8>?
    let count = encode(&output)
    defer { shim_free(output) }
    if count <= 0 { ERR_clear_error() }
    return Array(UnsafeBufferPointer(start: output, count: max(0, Int(count))))
}

/// What an OpenSSL printing function writes to the given BIO.
package func printedText(_ print: (OpaquePointer) -> Void) -> String {
    guard let bio = BIO_new(BIO_s_mem()) else { return "" }
    defer { BIO_free(bio) }
    print(bio)
    ERR_clear_error()
    var start: UnsafeMutablePointer<CChar>?
    let count = shim_bio_contents(bio, &start)
    return String(decoding: UnsafeRawBufferPointer(start: start, count: max(0, count)), as: UTF8.self)
}

/// The elements of a `STACK_OF`, still owned by the stack.
package func stackElements(_ stack: OpaquePointer?) -> [UnsafeMutableRawPointer] {
    (0..<max(0, OPENSSL_sk_num(stack))).compactMap { OPENSSL_sk_value(stack, $0) }
}

/// An `X509_NAME` in RFC 2253 form, safe to print.
package func distinguishedName(_ name: OpaquePointer?) -> String {
    let escapes = ASN1_STRFLGS_ESC_2253 | ASN1_STRFLGS_ESC_CTRL | ASN1_STRFLGS_UTF8_CONVERT
    let flags = UInt(escapes | XN_FLAG_SEP_CPLUS_SPC | XN_FLAG_DN_REV)
    return printedText { X509_NAME_print_ex($0, name, 0, flags) }.printable
}

extension [UInt8] {
    package init(asn1 string: UnsafePointer<ASN1_STRING>?) {
        guard let string else {
            self = []
            return
        }
        let count = Int(ASN1_STRING_length(string))
        self.init(UnsafeBufferPointer(start: ASN1_STRING_get0_data(string), count: count))
    }

    package var sha256: [UInt8] {
        var digest = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
        SHA256(self, count, &digest)
        return digest
    }

    /// Bytes from the system's secure generator.
    package static func random(count: Int) -> [UInt8] { (0..<count).map { _ in .random(in: 0 ... .max) } }
}

extension Timestamp {
    package init?(asn1 time: UnsafePointer<ASN1_TIME>?) {
        var fields = tm()
        guard let time, ASN1_TIME_to_tm(time, &fields) == 1 else { return nil }
        self.init(seconds: timegm(&fields))
    }
}
