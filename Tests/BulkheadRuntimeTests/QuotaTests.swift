import CBulkheadLinux
import Foundation
import Testing

@Suite struct QuotaTests {
    private func isTight(groups: String, _ settings: [String: String]) throws -> Bool {
        let root = FileManager.default.temporaryDirectory.appending(path: UUID().uuidString)
        defer { try? FileManager.default.removeItem(at: root) }
        for (path, text) in settings.map({ ("sys/fs/cgroup/\($0)", $1) }) + [("proc/self/cgroup", groups)] {
            let file = root.appending(path: path)
            try FileManager.default.createDirectory(
                at: file.deletingLastPathComponent(), withIntermediateDirectories: true)
            try Data("\(text)\n".utf8).write(to: file)
        }
        return bulkhead_has_tight_quota(root.path)
    }

    @Test(arguments: [("max", false), ("200000", false), ("199999", true), ("50000", true)], ["a/b/", "a/", ""])
    func lessThanTwoCoresIsTightAtAnyLevel(example: (quota: String, isTight: Bool), folder: String) throws {
        #expect(try isTight(groups: "0::/a/b", ["\(folder)cpu.max": "\(example.quota) 100000"]) == example.isTight)
        let older = [
            "cpu/\(folder)cpu.cfs_quota_us": example.quota == "max" ? "-1" : example.quota,
            "cpu/\(folder)cpu.cfs_period_us": "100000",
        ]
        #expect(try isTight(groups: "3:cpuset:/c\n2:cpu,cpuacct:/a/b", older) == example.isTight)
    }

    @Test func anotherGroupsQuotaDoesNotCount() throws {
        #expect(try !isTight(groups: "0::/a", ["b/cpu.max": "1000 100000"]))
    }
}
