import Bulkhead

/// Makes thumbnails of images that nobody has vouched for.
public protocol Thumbnailer: Sendable {
    /// Returns a PNG of the same shape whose longer side is at most `side` pixels. A small image is not enlarged.
    ///
    /// - Throws: ``InvalidImage``
    func thumbnail(ofPNG png: SharedFile, fitting side: Int) async throws -> SharedBuffer
}

/// Being Codable and declared beside the interface, this reaches the host as itself.
public struct InvalidImage: Error, Codable, CustomStringConvertible {
    public let reason: String

    public init(reason: String) { self.reason = reason }

    public var description: String { "not a valid PNG: \(reason)" }
}
