import Bulkhead
import CPNG
import ThumbnailAPI

/// Some of the pixels in one row of an image, as RGBA. An interlaced image has each row in several of these.
struct Row {
    let y: Int
    let columns: StrideTo<Int>
    let pixels: [UInt8]
}

/// A PNG that libpng is reading. It must not outlive the descriptor that it reads.
final class PNGImage {
    private typealias Pass = (x: Int, y: Int, xStep: Int, yStep: Int)

    private static let interlacedPasses: [Pass] = [
        (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2),
    ]

    /// libpng keeps its address.
    private let codec: UnsafeMutablePointer<image_codec> = .allocate(capacity: 1)

    init(reading descriptor: Int32) throws(InvalidImage) {
        codec.initialize(to: image_codec())
        codec.pointee.input = descriptor
        try check(image_open(codec))
    }

    deinit {
        image_close(codec)
        codec.deallocate()
    }

    var width: Int { Int(png_get_image_width(codec.pointee.png, codec.pointee.info)) }
    var height: Int { Int(png_get_image_height(codec.pointee.png, codec.pointee.info)) }

    /// Holds one row at a time, so a huge image needs little memory.
    func forEachRow(_ body: (Row) -> Void) throws(InvalidImage) {
        let isInterlaced = png_get_interlace_type(codec.pointee.png, codec.pointee.info) != PNG_INTERLACE_NONE
        var pixels = [UInt8](repeating: 0, count: png_get_rowbytes(codec.pointee.png, codec.pointee.info))
        for pass in isInterlaced ? Self.interlacedPasses : [(0, 0, 1, 1)] where pass.x < width {
            for y in stride(from: pass.y, to: height, by: pass.yStep) {
                try check(image_read_row(codec, &pixels))
                body(Row(y: y, columns: stride(from: pass.x, to: width, by: pass.xStep), pixels: pixels))
            }
        }
        try check(image_read_end(codec))
    }

    /// A PNG of these RGBA pixels, in this image's colour space.
    func encode(_ pixels: [UInt8], width: Int, height: Int) throws -> SharedBuffer {
        try check(image_write(codec, pixels, Int32(width), Int32(height)))
        return try SharedBuffer(
            copying: UnsafeRawBufferPointer(start: codec.pointee.output, count: codec.pointee.output_size))
    }

    private func check(_ succeeded: Bool) throws(InvalidImage) {
        if !succeeded { throw InvalidImage(reason: String(cString: image_error(codec))) }
    }
}
