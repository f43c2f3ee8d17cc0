import FoundationEssentials
import ThumbnailAPI

/// The only code that looks inside an image. It can open no file and no socket, and if libpng crashes, only this does.
@main
struct ThumbnailHelper: ThumbnailerExtension {
    func thumbnail(ofPNG png: Data, fitting side: Int) throws -> Data {
        try png.withUnsafeBytes { bytes in
            let image = try PNGImage(bytes)
            var shrinker = Shrinker(width: image.width, height: image.height, fitting: side)
            try image.forEachRow { shrinker.add($0) }
            return try image.encode(shrinker.pixels, width: shrinker.width, height: shrinker.height)
        }
    }
}
