internal import CBulkheadLinux

/// An entry of a `PT_NOTE` segment.
package struct ELFNote: Equatable, Sendable {
    package var owner: String
    package var type: UInt32
    package var contents: [UInt8]

    /// Nil if it holds something else.
    package var buildID: String? { owner == "GNU" && type == NT_GNU_BUILD_ID ? contents.hexadecimal : nil }

    /// The notes in a segment, up to the first that doesn't fit in it.
    package static func parse(_ segment: [UInt8], alignment: Int) -> [ELFNote] {
        let mask = alignment == 8 ? 7 : 3
        var notes: [ELFNote] = []
        var offset = 0
        while let header = segment.load(Elf64_Nhdr.self, at: offset) {
            // AddressSanitizer puts zeros after each constant, and so between notes.
            guard header.n_namesz > 0 else {
                offset += 4
                continue
            }
            let ownerStart = offset + MemoryLayout<Elf64_Nhdr>.size
            let start = (ownerStart + Int(header.n_namesz) + mask) & ~mask
            let end = start + Int(header.n_descsz)
            guard end <= segment.count else { break }
            let owner = segment[ownerStart..<ownerStart + Int(header.n_namesz)].prefix { $0 != 0 }
            notes.append(
                ELFNote(
                    owner: String(decoding: owner, as: UTF8.self), type: header.n_type,
                    contents: Array(segment[start..<end])))
            offset = (end + mask) & ~mask
        }
        return notes
    }

    /// The notes of this process's executable and of the libraries that it has loaded.
    package static func loaded() -> [ELFNote] {
        var notes: [ELFNote] = []
        withUnsafeMutablePointer(to: &notes) { notes in
            bulkhead_visit_loaded_notes(
                { start, count, alignment, notes in
                    var segment = [UInt8](repeating: 0, count: count)
                    bulkhead_copy_padded(&segment, start, count)
                    notes.assumingMemoryBound(to: [ELFNote].self).pointee += ELFNote.parse(
                        segment, alignment: alignment)
                }, notes)
        }
        return notes
    }
}
