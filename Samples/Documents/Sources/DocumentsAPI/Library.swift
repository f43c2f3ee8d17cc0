import Bulkhead

/// Opens PDF files that nobody has vouched for.
public protocol Library: Sendable {
    /// Each document gets a process of its own, which lasts until the document and its pages have been released.
    ///
    /// - Throws: ``DocumentError``.
    func open(_ file: SharedFile) async throws -> any Document
}

public protocol Document: RemoteObject {
    /// Pages are numbered from 1.
    func page(_ number: Int) async throws -> any Page
    /// Ignores case. `progress` gets the share of the pages that has been searched, from 0 to 1.
    func pages(containing text: String, progress: @escaping @Sendable (Double) -> Void) async throws -> [any Page]
}

public protocol Page: RemoteObject {
    func number() async throws -> Int
    func text() async throws -> String
}

public enum DocumentError: Error, Codable {
    case unreadable(reason: String)
    case noSuchPage(Int, pageCount: Int)
}

extension AppExtensionPoint {
    @Definition
    public static var library: AppExtensionPoint {
        Name("library")
        Interface(Library.self)
        EnhancedSecurity()
        Lifecycle(.perCall(processes: 4))
        // Loading poppler and its libraries takes far longer than opening most documents.
        ForkFromTemplate()
        MemoryLimit(mebibytes: 1024)
        ReadPath("/usr/share/poppler", reason: "to read Chinese, Japanese and Korean text")
    }
}
