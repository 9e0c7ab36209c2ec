import CNgHTTP2

/// Why a stream ended, by its number on the wire.
package struct HTTP2Code: Equatable, Sendable, CustomStringConvertible {
    let number: UInt32

    package static var noError: HTTP2Code { HTTP2Code(number: 0) }
    package static var protocolError: HTTP2Code { HTTP2Code(number: 1) }
    package static var internalError: HTTP2Code { HTTP2Code(number: 2) }
    /// The peer promises that it did nothing with the request.
    package static var refusedStream: HTTP2Code { HTTP2Code(number: 7) }
    package static var cancel: HTTP2Code { HTTP2Code(number: 8) }
    package static var compressionError: HTTP2Code { HTTP2Code(number: 9) }
    package static var enhanceYourCalm: HTTP2Code { HTTP2Code(number: 11) }
    package static var http11Required: HTTP2Code { HTTP2Code(number: 13) }

    package var description: String { String(cString: nghttp2_http2_strerror(number)) }
}
