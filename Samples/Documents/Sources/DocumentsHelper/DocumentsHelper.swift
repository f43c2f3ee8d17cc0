import Bulkhead
import DocumentsAPI

/// The only code that looks inside a PDF. Each of its processes opens one.
@main
struct DocumentsHelper: LibraryExtension {
    func open(_ file: SharedFile) throws -> any Document { try PopplerDocument(file) }
}
