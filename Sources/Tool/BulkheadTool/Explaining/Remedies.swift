internal import BulkheadSystem

/// The permissions that would allow what one helper has been denied, with none that another covers.
struct Remedies {
    enum Remedy: Hashable {
        case read(String)
        case write(String)
        case modules(String)
        case programs(String)
        case socket(String)
        case fonts
        case temporaryFolder
        case network
    }

    /// From this many files of a folder on, the folder is granted.
    private static let manyFiles: Int = 3

    private var all: [Remedy] = []

    /// Whether a folder holds too much to be granted unasked, as /etc, /usr/share and a home do.
    static func isWide(_ path: String) -> Bool {
        let steps = path.split(separator: "/")
        let isHome = (CurrentProcess.environmentValue("HOME") ?? "").isWithin(anyOf: [path])
        return isHome || steps.count < 2 || steps.count == 2 && ["usr", "var", "home", "run", "sys"].contains(steps[0])
            || steps.count == 3 && path.hasPrefix("/usr/local/")
    }

    /// Returns false if what it has already covers that.
    mutating func add(_ remedy: Remedy) -> Bool {
        guard !all.contains(where: { $0.covers(remedy) }) else { return false }
        var remedy = remedy
        if case .read(let path) = remedy, case let folder = Files.parent(of: path), !Self.isWide(folder) {
            let siblings = all.count {
                if case .read(let other) = $0 { Files.parent(of: other) == folder } else { false }
            }
            if siblings + 1 >= Self.manyFiles { remedy = .read(folder) }
        }
        all.removeAll(where: remedy.covers)
        all.append(remedy)
        return true
    }

    /// As a definition has them.
    func lines(for helper: String) -> [String] {
        func line(_ name: String, _ subject: String?, _ verb: String) -> String {
            "\(name)(\(subject.map { $0.debugDescription + ", " } ?? "")reason: \("\(helper) \(verb)".debugDescription))"
        }
        func inHome(_ path: String) -> String {
            guard let home = CurrentProcess.environmentValue("HOME"), path.hasPrefix(home + "/") else { return path }
            return "~" + path.dropFirst(home.count)
        }
        return all.map { remedy in
            switch remedy {
            case .read(let path): line("ReadPath", inHome(path), "reads it")
            case .write(let path): line("WritePath", inHome(path), "writes to it")
            case .modules(let path): line("LoadableModules", path, "loads it")
            case .programs(let path): line("ProgramFolder", inHome(path), "runs programs there")
            case .socket(let path): line("UnixSocket", path, "connects to it")
            case .fonts: line("Fonts", nil, "draws text")
            case .temporaryFolder: line("TemporaryFolder", nil, "makes temporary files")
            case .network: line("Network", nil, "opens sockets")
            }
        }.sorted()
    }
}

extension Remedies.Remedy {
    fileprivate func covers(_ other: Remedies.Remedy) -> Bool {
        switch (self, other) {
        case (.read(let folder), .read(let path)), (.write(let folder), .read(let path)),
            (.write(let folder), .write(let path)), (.modules(let folder), .read(let path)),
            (.modules(let folder), .modules(let path)), (.programs(let folder), .read(let path)),
            (.programs(let folder), .programs(let path)):
            path.isWithin(anyOf: [folder])
        default: self == other
        }
    }
}
