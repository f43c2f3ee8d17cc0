import ArchiveAPI
import Bulkhead
import CArchive
import FoundationEssentials
import Glibc

/// An archive that libarchive is reading, in any format and compression that it knows.
final class ArchiveReader {
    private static let chunkBytes: Int = 256 << 10

    private let archive: OpaquePointer = archive_read_new()
    /// libarchive's own copy of the descriptor.
    private let descriptor: Int32

    init(_ file: SharedFile) throws(InvalidArchive) {
        descriptor = file.withDescriptor { dup($0) }
        archive_read_support_filter_all(archive)
        archive_read_support_format_all(archive)
        try check(Int(archive_read_open_fd(archive, descriptor, 64 << 10)))
    }

    deinit {
        archive_read_free(archive)
        close(descriptor)
    }

    var bytesRead: Int { Int(archive_filter_bytes(archive, -1)) }

    func nextEntry() throws(InvalidArchive) -> Entry? {
        var raw: OpaquePointer?
        let status = archive_read_next_header(archive, &raw)
        if status == ARCHIVE_EOF { return nil }
        // A warning is about something that isn't kept here, such as an owner's name.
        if status != ARCHIVE_WARN { try check(Int(status)) }
        func bytes(_ text: UnsafePointer<CChar>?) -> Data { text.map { Data(bytes: $0, count: strlen($0)) } ?? Data() }
        let kind: Entry.Kind =
            switch archive_entry_filetype(raw) {
            case _ where archive_entry_hardlink(raw) != nil: .hardLink(to: bytes(archive_entry_hardlink(raw)))
            case S_IFREG: .file
            case S_IFDIR: .folder
            case S_IFLNK: .symbolicLink(to: bytes(archive_entry_symlink(raw)))
            default: .special
            }
        return Entry(
            path: bytes(archive_entry_pathname(raw)), kind: kind, size: archive_entry_size(raw),
            mode: archive_entry_perm(raw),
            modified: archive_entry_mtime_is_set(raw) == 0 ? nil : archive_entry_mtime(raw))
    }

    /// Nil at the end of the current entry.
    func nextChunk() throws(InvalidArchive) -> Data? {
        var chunk = Data(count: Self.chunkBytes)
        let count = chunk.withUnsafeMutableBytes { archive_read_data(archive, $0.baseAddress, $0.count) }
        try check(count)
        return count == 0 ? nil : chunk.prefix(count)
    }

    private func check(_ status: Int) throws(InvalidArchive) {
        guard status < 0 else { return }
        throw InvalidArchive(reason: archive_error_string(archive).map { String(cString: $0) } ?? "it is damaged")
    }
}
