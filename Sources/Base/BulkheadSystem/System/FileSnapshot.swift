/// How a file and its folder stood at one moment, to tell whether someone has been replacing them.
package struct FileSnapshot: Sendable {
    private let path: String
    /// Those of the file, if it exists, and of the nearest folder above it that does.
    private let statuses: [FileStatus]

    package init(of path: String) {
        var (folder, above) = (path, nil as FileStatus?)
        while above == nil, Files.parent(of: folder) != folder {
            folder = Files.parent(of: folder)
            above = try? FileStatus(path: folder)
        }
        self.path = path
        statuses = [try? FileStatus(path: path), above].compactMap(\.self)
    }

    package var hasChanged: Bool { FileSnapshot(of: path).statuses != statuses }

    /// Whether it shows the same file as `other`, whatever has happened to the rest of its folder.
    package func hasSameFile(as other: FileSnapshot) -> Bool { statuses.first == other.statuses.first }

    /// Whether the last change before it was taken is less than a second ago.
    package var isRecent: Bool { statuses.contains { (.zero ... .seconds(1)).contains($0.age) } }
}
