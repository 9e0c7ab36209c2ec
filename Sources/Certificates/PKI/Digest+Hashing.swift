import COpenSSL
import Support

extension SignatureScheme.Digest {
    package func hash(_ message: [UInt8]) throws(Problem) -> [UInt8] {
        try result { EVP_Q_digest(nil, rawValue, nil, message, message.count, $0, $1) == 1 }
    }

    package func hmac(_ message: [UInt8], key: [UInt8]) throws(Problem) -> [UInt8] {
        try result { output, length in
            EVP_Q_mac(
                nil, "HMAC", nil, rawValue, nil, key, key.count, message, message.count, output,
                Int(EVP_MAX_MD_SIZE), length) != nil
        }
    }

    /// `compute` fills the buffer, sets the length, and returns whether it succeeded.
    private func result(of compute: (UnsafeMutablePointer<UInt8>, UnsafeMutablePointer<Int>) -> Bool)
        throws(Problem) -> [UInt8]
    {
        var output = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
        var length = 0
        guard compute(&output, &length) else {
            throw Problem("OpenSSL could not compute \(rawValue): \(OpenSSLError.drainQueue())")
        }
        output.removeLast(output.count - length)
        return output
    }
}
