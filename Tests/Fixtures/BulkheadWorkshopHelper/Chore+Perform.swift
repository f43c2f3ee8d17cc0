import Bulkhead
import BulkheadWorkshopAPI
import Foundation

@MainActor private var activity: HelperActivity?

@_silgen_name("memfd_create") private func memfd(_ name: UnsafePointer<CChar>, _ flags: UInt32) -> Int32

extension Chore {
    func perform(with text: String) async throws -> String {
        switch self {
        case .time:
            let formatter = DateFormatter()
            formatter.dateFormat = "HH:mm"
            if !text.isEmpty { formatter.timeZone = TimeZone(identifier: text) }
            var (epoch, parts) = (0, tm())
            localtime_r(&epoch, &parts)
            return formatter.string(from: Date(timeIntervalSince1970: 0)) + (text.isEmpty ? " \(parts.tm_hour)" : "")
        case .number: return 1234.5.formatted(.number.locale(Locale(identifier: text)))
        case .locale: return setlocale(LC_ALL, text).map { String(cString: $0) } ?? "none"
        case .encode: return try encodeAccent(as: text)
        case .modes: return try modes(in: text.isEmpty ? NSTemporaryDirectory() : text)
        case .tmpfile: return Glibc.tmpfile() == nil ? "refused" : "made"
        case .process:
            let process = try Process.run(URL(filePath: "/bin/sh"), arguments: ["-c", text])
            process.waitUntilExit()
            return "status \(process.terminationStatus)"
        case .stay:
            await MainActor.run { activity = text.isEmpty ? nil : HelperActivity(reason: text) }
            return ""
        case .relay:
            return try await WorkshopClient(at: text == "bare" ? .bare : .equipped).perform(.time, with: "Asia/Tokyo")
        case .fetch: return String(decoding: try await FetchClient().get(text).body, as: UTF8.self)
        case .require:
            try (XPCPeerRequirement.isUser(0) || .isSameUser()).checkCaller()
            return "admitted"
        case .load: return dlopen(text, RTLD_NOW) == nil ? String(cString: dlerror()) : "loaded"
        case .list: return "\(try FileManager.default.contentsOfDirectory(atPath: text).count) entries"
        case .variable: return ProcessInfo.processInfo.environment[text]?.debugDescription ?? "unset"
        case .listen:
            let data = try Granted.connect(to: text).withDescriptor {
                try FileHandle(fileDescriptor: $0).readToEnd()
            }
            return String(decoding: data ?? Data(), as: UTF8.self)
        case .occupy:
            try await Task.sleep(for: .milliseconds(Int(text)!))
            let script = #"ls "$0" | tr -d '\n' && touch "$0/.new" && chmod 600 "$0/.new" && rm "$0/.new""#
            let result = try await HelperProgram("sh", arguments: ["-c", script, Granted.chosenFolder!]).run().checked()
            return String(decoding: result.standardOutput, as: UTF8.self)
        case .hoard:
            let words = text.split(separator: " ")
            let kept = try (0..<Int(words[1])!).map { _ in try takeMebibyte(ofKind: words[0]) }
            try await Task.sleep(for: .seconds(1))
            return "held \(kept.count)"
        case .brokenPipe:
            var ends: [Int32] = [0, 0]
            guard pipe(&ends) == 0, close(ends[0]) == 0 else { throw POSIXError(.EMFILE) }
            return write(ends[1], "x", 1) < 0 ? String(cString: strerror(errno)) : "written"
        case .chosen: return Granted.chosenPath(text) ?? "none"
        case .log:
            HelperLogger().notice("\(text, privacy: .public)")
            return ""
        case .tighten: return try AppExtensionPoint.bare.identity.tighteningLimits(openFiles: 64).localizedName
        case .dispatch:
            let count = ProcessInfo.processInfo.activeProcessorCount + 2
            await withTaskGroup { group in
                for _ in 0..<count {
                    group.addTask {
                        await withCheckedContinuation { waiter in
                            DispatchQueue.global().async { waiter.resume(returning: usleep(1_200_000)) }
                        }
                    }
                }
            }
            return "done"
        }
    }

    private func takeMebibyte(ofKind kind: Substring) throws -> any Sendable {
        let size = 1 << 20
        if kind == "buffers" { return try SharedBuffer(count: size) { _ = memset($0.baseAddress!, 1, size) } }
        if kind == "files" {
            let file = memfd("hoard", 0)
            return write(file, [UInt8](repeating: 1, count: size), size)
        }
        let flags = MAP_ANONYMOUS | (kind == "shared" ? MAP_SHARED : MAP_PRIVATE)
        guard let memory = mmap(nil, size, PROT_READ | PROT_WRITE, flags, -1, 0), memory != MAP_FAILED else {
            throw POSIXError(.ENOMEM)
        }
        return Int(bitPattern: memset(memory, 1, size))
    }

    private func encodeAccent(as characterSet: String) throws -> String {
        let converter = iconv_open(characterSet, "UTF-8")
        guard Int(bitPattern: converter) != -1 else { throw POSIXError(.EINVAL) }
        let bytes = UnsafeMutableBufferPointer<CChar>.allocate(capacity: 8)
        var (source, target, unread, room) = (strdup("é"), bytes.baseAddress, 2, bytes.count)
        iconv(converter, &source, &unread, &target, &room)
        return bytes.dropLast(room).map { String(UInt8(bitPattern: $0), radix: 16) }.joined(separator: " ")
    }

    private func modes(in folder: String) throws -> String {
        let (files, path) = (FileManager.default, "\(folder)/\(UUID())")
        _ = files.createFile(atPath: path, contents: Data([1]), attributes: [.posixPermissions: 0o600])
        try files.copyItem(atPath: path, toPath: path + ".copy")
        try files.setAttributes([.posixPermissions: 0o751], ofItemAtPath: path + ".copy")
        return try [path, path + ".copy"].map {
            String(try files.attributesOfItem(atPath: $0)[.posixPermissions] as! Int, radix: 8)
        }.joined(separator: " ")
    }
}
