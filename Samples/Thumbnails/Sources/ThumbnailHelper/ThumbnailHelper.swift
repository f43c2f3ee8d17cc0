import Bulkhead
import ThumbnailAPI

/// The only code that looks inside an image. It can read only the files that it is handed, and if libpng crashes, only
/// this does.
@main
struct ThumbnailHelper: ThumbnailerExtension {
    func thumbnail(ofPNG png: SharedFile, fitting side: Int) throws -> SharedBuffer {
        try png.withDescriptor { descriptor in
            let image = try PNGImage(reading: descriptor)
            var shrinker = Shrinker(width: image.width, height: image.height, fitting: side)
            try image.forEachRow { shrinker.add($0) }
            return try image.encode(shrinker.pixels, width: shrinker.width, height: shrinker.height)
        }
    }
}
