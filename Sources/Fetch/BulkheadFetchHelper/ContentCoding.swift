import BulkheadFetch
import BulkheadRuntime
import CBulkheadCurl
import FoundationEssentials

/// Decompresses a body with zlib. libcurl's own decoders report success for a stream that stops before its end.
enum ContentCoding {
    /// What a request may ask for.
    static let supported: [String] = ["gzip", "deflate"]
    private static let mostLayers: Int = 5

    /// `codings` are in the order in which the server applied them.
    static func decode(_ body: Data, from codings: [String], limit: Int) throws(FetchError) -> Data {
        guard codings.count <= mostLayers else { throw FetchError(malformed: "has too many content encodings") }
        var body = body
        for coding in codings.reversed() {
            switch coding {
            case "identity", "none": break
            case "gzip", "x-gzip": body = try inflate(body, format: .gzip, limit: limit)
            case "deflate": body = try inflate(body, format: hasZlibHeader(body) ? .zlib : .bare, limit: limit)
            default:
                throw FetchError(
                    malformed:
                        "has the content encoding '\(String(coding.prefix(40)).printable)', which was not asked for")
            }
        }
        return body
    }

    /// As zlib's `windowBits` names them.
    private enum Format: Int32 {
        case zlib = 15
        case gzip = 31
        /// Some servers mean this by "deflate".
        case bare = -15
    }

    private static func hasZlibHeader(_ body: Data) -> Bool {
        let start = body.prefix(2).map(Int.init)
        return start.count == 2 && start[0] & 0x8F == 8 && (start[0] << 8 + start[1]) % 31 == 0
    }

    private static func inflate(_ body: Data, format: Format, limit: Int) throws(FetchError) -> Data {
        let room = 64 << 10
        // zlib keeps all three addresses between its calls.
        let stream = UnsafeMutablePointer<z_stream>.allocate(capacity: 1)
        let input = UnsafeMutablePointer<UInt8>.allocate(capacity: body.count)
        let output = UnsafeMutablePointer<UInt8>.allocate(capacity: room)
        stream.initialize(to: z_stream())
        defer {
            inflateEnd(stream)
            stream.deallocate()
            input.deallocate()
            output.deallocate()
        }
        body.copyBytes(to: input, count: body.count)
        stream.pointee.next_in = input
        stream.pointee.avail_in = UInt32(body.count)
        var status = bulkhead_inflate_init(stream, format.rawValue)
        var result = Data()
        while status == Z_OK {
            stream.pointee.next_out = output
            stream.pointee.avail_out = UInt32(room)
            status = CBulkheadCurl.inflate(stream, Z_NO_FLUSH)
            result.append(output, count: room - Int(stream.pointee.avail_out))
            guard result.count <= limit else { throw Transfer.tooLarge }
            // A gzip file may have several members.
            if status == Z_STREAM_END, stream.pointee.avail_in > 0, format == .gzip { status = inflateReset(stream) }
        }
        guard status == Z_STREAM_END, stream.pointee.avail_in == 0 else {
            throw FetchError(
                malformed: "has a compressed body that is \(status == Z_BUF_ERROR ? "cut short" : "damaged")")
        }
        return result
    }
}
