import BulkheadSystem
import Foundation
import Testing

@Suite struct FileMemoTests {
    @Test func aSettledFileIsReadOnce() throws {
        let (memo, status) = (FileMemo<Int>(), try FileStatus(path: "/bin/sh"))
        #expect([1, 2].map { number in memo.value(for: status) { number } } == [1, 1])
        #expect(memo.value(for: try FileStatus(path: "/bin/ls")) { 3 } == 3)
    }

    @Test func aFileThatIsRewrittenInPlaceIsReadAgain() throws {
        let (memo, path) = (FileMemo<String>(), "/tmp/bulkhead-memo-\(UUID().uuidString)")
        defer { unlink(path) }
        for text in ["one", "two", "six"] {
            try text.write(toFile: path, atomically: false, encoding: .utf8)
            #expect(memo.value(for: try FileStatus(path: path)) { text } == text)
        }
    }
}
