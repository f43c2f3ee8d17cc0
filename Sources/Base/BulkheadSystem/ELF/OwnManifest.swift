package import BulkheadManifest

/// The points that this program defines, read from its own image in memory.
package enum OwnManifest {
    package static let points: [PointRecord] = ELFNote.loaded().compactMap { try? PointRecord(note: $0) }

    private static let byIdentifier: [String: [PointRecord]] = Dictionary(grouping: points, by: \.identifier)

    package static func point(_ identifier: String) throws(BulkheadError) -> PointRecord {
        let records = byIdentifier[identifier] ?? []
        guard let record = records.first else {
            throw BulkheadError(code: .undefinedPoint, message: advice(forUndefined: identifier))
        }
        // Picking either could run a helper under the looser sandbox.
        guard records.dropFirst().allSatisfy({ $0.policy == record.policy }) else {
            let modules = records.map(\.module).joined(separator: " and ")
            throw BulkheadError(
                code: .undefinedPoint, message: "\(modules) define the extension point '\(identifier)' differently.")
        }
        return record
    }

    package static func advice(forUndefined identifier: String) -> String {
        "This program has no definition of the extension point '\(identifier)'. Declare it with @Definition, and add "
            + "BulkheadPlugin to the plugins of the target that declares it."
    }
}

extension Record {
    /// Nil if the note holds something else.
    package init?(note: ELFNote) throws(UnreadableRecord) {
        guard note.owner == RecordFormat.noteOwner else { return nil }
        try self.init(noteType: note.type, contents: note.contents)
    }
}
