import CNgHTTP2
import Support

/// nghttp2 decodes no field of more than 64 KiB, whatever the limits. It ends the connection at one, and from
/// then on sends no response, so the frame that tells the caller why is made here.
enum UndecodableHead {
    private static let fieldLimit = 64 << 10

    /// A HEADERS frame with a whole 431 response. It empties the peer's compression table, so no other head
    /// may follow it.
    static func answer(onStream id: Int32) -> [UInt8]? {
        let reason = "a field cannot be decoded; in HTTP/2 one may have at most \(fieldLimit) bytes"
        var response = LocalResponse(status: 431, reason: "", body: "")
        let details = LocalResponse.structuredString(reason)
        response.fields = [("Proxy-Status", "pingate; error=http_request_error; details=\(details)")]

        var encoder: OpaquePointer?
        guard nghttp2_hd_deflate_new(&encoder, 0) == 0 else { return nil }
        defer { nghttp2_hd_deflate_del(encoder) }
        var block = [UInt8](repeating: 0, count: 512)
        let capacity = block.count
        let length = HeaderList(response).withPairs { pairs, count in
            Int32(clamping: nghttp2_hd_deflate_hd(encoder, &block, capacity, pairs, count))
        }
        guard length > 0 else { return nil }

        var frame = Array(withUnsafeBytes(of: length.bigEndian) { Array($0) }.suffix(3))
        frame.append(UInt8(NGHTTP2_HEADERS.rawValue))
        frame.append(UInt8(NGHTTP2_FLAG_END_STREAM.rawValue | NGHTTP2_FLAG_END_HEADERS.rawValue))
        frame += withUnsafeBytes(of: id.bigEndian) { Array($0) }
        frame += block.prefix(Int(length))
        return frame
    }
}
