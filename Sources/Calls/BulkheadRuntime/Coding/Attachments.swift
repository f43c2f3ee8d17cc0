internal import BulkheadManifest
package import BulkheadSystem

/// The descriptors, streams and objects that go with a body. Unchecked for the same reason as `Bytes`.
package final class Attachments: @unchecked Sendable {
    /// What a descriptor stands for.
    package enum Role: String {
        case file = "SharedFile"
        case buffer = "SharedBuffer"
        case endpoint = "XPCEndpoint"

        var kind: ValueKind {
            switch self {
            case .file: .file
            case .buffer: .buffer
            case .endpoint: .endpoint
            }
        }
    }

    package var descriptors: [OpenFile] = []
    /// How many more were sent, which this process had no room for.
    package var lostDescriptors: Int = 0
    /// The session's own objects, which the coder only carries.
    package var streams: [any Sendable] = []
    var objects: [ObjectReference] = []

    package init() {}

    package var descriptorCount: Int { descriptors.count + lostDescriptors }
}

extension Limits {
    func addBuffer(_ bytes: Int, to total: inout Int) throws(WireError) {
        guard bytes <= bufferBytes - total else {
            throw WireError(
                kind: .tooLarge, description: "a message's shared buffers are over the limit of \(bufferBytes) bytes")
        }
        total += bytes
    }
}
