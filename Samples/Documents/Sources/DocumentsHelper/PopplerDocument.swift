import Bulkhead
import CPoppler
import DocumentsAPI
import Glibc

/// Owns poppler's handle. It is an actor because poppler must not be used from two threads at once.
actor PopplerDocument: Document {
    private let handle: OpaquePointer
    private let pageCount: Int

    init(_ file: SharedFile) throws(DocumentError) {
        var error: UnsafeMutablePointer<GError>?
        defer { g_clear_error(&error) }
        // poppler closes the descriptor that it is given.
        guard let handle = poppler_document_new_from_fd(file.withDescriptor { dup($0) }, nil, &error) else {
            throw .unreadable(reason: error.map { String(cString: $0.pointee.message) } ?? "it is damaged")
        }
        self.handle = handle
        pageCount = Int(poppler_document_get_n_pages(handle))
    }

    /// This runs once the host has released the document and all of its pages.
    isolated deinit { g_object_unref(UnsafeMutableRawPointer(handle)) }

    func page(_ number: Int) throws -> any Page {
        try withPage(number) { _ in PopplerPage(document: self, position: number) }
    }

    func pages(containing text: String, progress: @escaping @Sendable (Double) -> Void) throws -> [any Page] {
        try (0..<pageCount).compactMap { index in
            try Task.checkCancellation()
            // A plain closure is one-way, so this doesn't wait for the host.
            defer { progress(Double(index + 1) / Double(pageCount)) }
            guard let matches = try withPage(index + 1, { poppler_page_find_text($0, text) }) else { return nil }
            g_list_free_full(matches) { poppler_rectangle_free($0?.assumingMemoryBound(to: PopplerRectangle.self)) }
            return PopplerPage(document: self, position: index + 1)
        }
    }

    fileprivate func text(ofPage number: Int) throws -> String {
        guard let text = try withPage(number, poppler_page_get_text) else { return "" }
        defer { g_free(text) }
        return String(cString: text)
    }

    private func withPage<Value>(_ number: Int, _ body: (OpaquePointer?) -> Value) throws(DocumentError) -> Value {
        guard number >= 1, number <= pageCount else { throw .noSuchPage(number, pageCount: pageCount) }
        guard let page = poppler_document_get_page(handle, Int32(number - 1)) else {
            throw .unreadable(reason: "page \(number) is damaged")
        }
        defer { g_object_unref(UnsafeMutableRawPointer(page)) }
        return body(page)
    }
}

/// A page keeps its document open, so the host may keep a page and drop the document.
private struct PopplerPage: Page {
    let document: PopplerDocument
    let position: Int

    func number() -> Int { position }
    func text() async throws -> String { try await document.text(ofPage: position) }
}
