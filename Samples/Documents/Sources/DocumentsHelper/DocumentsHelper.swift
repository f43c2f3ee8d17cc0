import Bulkhead
import CPoppler
import DocumentsAPI

/// The only code that looks inside a PDF. Each of its processes opens one.
@main
struct DocumentsHelper: LibraryExtension {
    private static let sample: String = """
        %PDF-1.4
        1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
        2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
        3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>> endobj
        trailer <</Root 1 0 R>>
        """

    /// poppler sets itself up for the first document that it opens, and keeps that work while any is open. So this one is
    /// never closed.
    static func prepareProcess() throws {
        guard poppler_document_new_from_bytes(g_bytes_new(sample, gsize(sample.utf8.count)), nil, nil) != nil else {
            throw DocumentError.unreadable(reason: "poppler can't open the sample")
        }
    }

    func open(_ file: SharedFile) throws -> any Document { try PopplerDocument(file) }
}
