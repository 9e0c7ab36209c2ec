import Support

/// Why no more will be read from a channel.
package enum ChannelEnd: Error, Sendable, CustomStringConvertible {
    /// The peer said that it had finished: close_notify under TLS, else a FIN.
    case finished
    /// A FIN without close_notify, which anyone on the path could have sent.
    case truncated
    case broken(SystemError)
    case tls(TLSFailure)
    case timedOut

    package var description: String {
        switch self {
        case .finished: "the peer closed the connection"
        case .truncated: "the peer closed the connection without a TLS close_notify"
        case .broken(let error): error.description
        case .tls(let failure): failure.description
        case .timedOut: "the peer did not answer in time"
        }
    }
}

/// A channel's callbacks. None is ever called from inside one of the channel's methods.
package protocol ChannelDelegate: AnyObject {
    /// Returns how many of the bytes it used. The rest are offered again with the next, or after `resume`.
    func received(_ bytes: Bytes) -> Int
    /// Comes once everything received has been offered, and never while paused.
    func inputEnded(_ end: ChannelEnd)
    /// Whatever is written from now on is dropped.
    func outputFailed()
    func writabilityChanged(_ isWritable: Bool)
    func deadlinePassed()
    /// Comes on every tick from the peer's FIN until this side has finished sending, even while paused.
    func peerHasFinished()
    /// TLS is paused until `present`.
    func certificateRequested()
}

extension ChannelDelegate {
    package func peerHasFinished() {}
}
