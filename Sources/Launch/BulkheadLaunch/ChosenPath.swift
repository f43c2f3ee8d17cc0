package import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc

/// A file or a folder that the host has granted at run time.
package struct ChosenPath: Hashable, Sendable {
    /// As in the definition. It is empty for the folder that has none.
    package let name: String
    /// Absolute, with no links in it.
    package let path: String
    package let isFolder: Bool
    package let isWritable: Bool

    /// It throws unless `path` leads to a folder or to a regular file, as `isFolder` says.
    package init(_ name: String, path: String, isFolder: Bool, isWritable: Bool) throws(SystemError) {
        self.name = name
        self.path = try Files.resolve(path)
        self.isFolder = isFolder
        self.isWritable = isWritable
        _ = try open()
    }

    /// The result can't itself be read. A helper that can write above the path may have put a link in its place.
    func open() throws(SystemError) -> OpenFile {
        let call = "open \(path)"
        let file = OpenFile(owning: try systemCall(call) { bulkhead_open_path(path) })
        guard try Files.resolve("/proc/self/fd/\(file.number)").utf8.elementsEqual(path.utf8) else {
            throw SystemError(call: call, number: ELOOP)
        }
        let status = try file.status()
        guard isFolder ? status.isDirectory : status.isRegular else {
            throw SystemError(call: call, number: isFolder ? ENOTDIR : status.isDirectory ? EISDIR : EINVAL)
        }
        return file
    }
}
