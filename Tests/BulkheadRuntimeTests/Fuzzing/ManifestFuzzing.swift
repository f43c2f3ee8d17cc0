import BulkheadManifest
import BulkheadSystem
import Glibc

/// Reads the input as discovery and the tool read a stranger's executable, and as a sidecar.
enum ManifestFuzzing: FuzzTarget {
    private static let point: PointRecord = {
        var point = PointRecord(bundleIdentifier: "org.example", name: "a", module: "A")
        point.scope = .open
        point.policy.permissions = try! Sidecar.binding(from: Array(sidecar.utf8), executableName: "b").permissions!
        return point
    }()

    private static let sidecar = """
        {"point": "org.example.a", "bundleIdentifier": "com.example.b", "resources": ["b.resources"], "permissions": [
        {"kind": "readPath", "subject": "~/a/b", "reason": "r"}, {"kind": "fetchHost", "subject": "example.org", "reason": "r"},
        {"kind": "environmentVariable", "subject": "A", "value": "1", "reason": "r"}],
        "collects": [{"kind": "usage", "reason": "r"}]}
        """

    static func seeds() throws -> [[UInt8]] {
        func words<Word: FixedWidthInteger>(_ words: [Word]) -> [UInt8] { words.withUnsafeBytes(Array.init) }
        func executable(_ record: some Record) -> [UInt8] {
            let strings = Array("/lib/ld.so\0libc.so.6\0$ORIGIN\0__stack_chk_fail\0\0\0".utf8)
            // DT_STRTAB, DT_STRSZ, DT_NEEDED, DT_RUNPATH and DT_FLAGS.
            let dynamic = words([5, 288, 10, strings.count, 1, 11, 29, 21, 30, 8, 0, 0])
            let notes = words(record.noteWords)
            // PT_LOAD, PT_INTERP, PT_DYNAMIC and PT_NOTE.
            let segments = [(1, 0, 4096), (3, 288, 11), (2, 336, dynamic.count), (4, 336 + dynamic.count, notes.count)]
            let header =
                [0x7F, 0x45, 0x4C, 0x46, 2, 1, 1] + Array(repeating: 0, count: 9) + words([3, 62, 1, 0] as [UInt16])
                + words([0, 64, 0]) + words([0, 0, 64, 56, 4, 0, 0, 0] as [UInt16])
            return header + segments.flatMap { words([$0, $1, $1, $1, $2, $2, 4]) } + strings + dynamic + notes
        }
        var type = MessageTypeRecord(point: "org.example.a", name: "T")
        type.fields = [Field(name: "a", type: "Int")]
        let binding = try Sidecar.binding(from: Array(sidecar.utf8), executableName: "b")
        return [executable(point), executable(binding), executable(type), Array(sidecar.utf8)]
    }

    static func run(_ input: [UInt8]) -> Bool {
        let memory = OpenFile(try! Descriptor(memoryFileNamed: "fuzz"))
        defer { extendLifetime(memory) }
        precondition(write(memory.number, input, input.count) == input.count)
        var bindings = (try? Sidecar.binding(from: input, executableName: "b")).map { [$0] } ?? []
        var points = [point]
        var others = 0
        if let file = try! ELFFile.open("/proc/self/fd/\(memory.number)") {
            _ = (file.buildID(), file.interpreter(), file.linkage(), file.hardening())
            for note in file.notes() {
                func record<Kind: Record>(_: Kind.Type) -> [Kind] {
                    (try? Kind(noteType: note.type, contents: note.contents)).map { [$0] } ?? []
                }
                bindings += record(BindingRecord.self)
                points += record(PointRecord.self)
                others += record(InterfaceRecord.self).count + record(MessageTypeRecord.self).count
            }
        }
        for point in points {
            _ = (
                point.policy.confinementHash, point.policy.callTimeout, point.policy.resources.list,
                point.policy.limits.description
            )
            for binding in bindings {
                // An extension never gets a path that its point doesn't allow.
                let granted = (try? point.policy(for: binding))?.permissions ?? []
                for permission in granted where permission.isPath && point == Self.point {
                    let steps = permission.subject.utf8.split(separator: 0x2F).map(Array.init).filter { $0 != [0x2E] }
                    precondition(steps.starts(with: [[0x7E], [0x61], [0x62]]) && !steps.contains([0x2E, 0x2E]))
                }
            }
        }
        return bindings.count + points.count + others > 1
    }
}
