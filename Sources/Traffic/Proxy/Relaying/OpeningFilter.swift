import Support

/// Sees the first messages of one direction of a relay, for a protocol that cannot pass unchanged between a
/// caller in cleartext and an origin under TLS.
package protocol OpeningFilter {
    /// What to do with the message at the start of `bytes`.
    mutating func step(for bytes: Bytes) -> OpeningStep
}

package enum OpeningStep: Equatable {
    /// More bytes must come first.
    case wait
    /// The message, of this length, goes no further, and its sender gets these bytes.
    case answer([UInt8], length: Int)
    /// These bytes go on in place of the message of this length.
    case forward([UInt8], length: Int)
    /// This message and all after it go on unchanged.
    case finish
}
