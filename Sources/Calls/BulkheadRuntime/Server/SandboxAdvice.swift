internal import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

/// To a helper, a path that its sandbox denies looks missing or forbidden, and its error says nothing of the sandbox.
package enum SandboxAdvice {
    /// C libraries quote `strerror`, and so the text is all that their errors have in common.
    private static let signs: [String] = [
        "No such file or directory", "Permission denied", "Operation not permitted", "Read-only file system",
    ]

    /// Describes an error for the other side. In a helper, one that the sandbox could have caused says how to find out.
    package static func describe(_ error: any Error) -> String {
        let text = error.words
        if Inheritance.isHelper, isFromProcess(error) {
            return text + " (Foundation's Process needs a helper with namespaces that is no fork. Use HelperProgram.)"
        }
        if Inheritance.isHelper,
            (error as? POSIXError)?.code == .EXDEV || strstr(text, "Invalid cross-device link") != nil
        {
            return text + " (A sandbox allows no rename or hard link from one granted path to another and, before "
                + "Linux 5.19, none from one folder to another. Copy the file instead.)"
        }
        guard Inheritance.isHelper, isAboutAccess(error) || signs.contains(where: { strstr(text, $0) != nil })
        else { return text }
        return text + " (If the helper's sandbox is the cause, `bulkhead explain HOST` says what to allow.)"
    }

    /// It reports a refusal to start a program as one to read that program's file.
    private static func isFromProcess(_ error: any Error) -> Bool {
        guard let error = error as? CocoaError, error.code == .fileReadNoPermission, let path = error.filePath else {
            return false
        }
        return (try? Descriptor(reading: path).status()).map { $0.isRegular && $0.isExecutable } == true
    }

    private static func isAboutAccess(_ error: any Error) -> Bool {
        if let error = error as? POSIXError {
            return [POSIXError.ENOENT, POSIXError.EACCES, POSIXError.EPERM, POSIXError.EROFS].contains(error.code)
        }
        guard let error = error as? CocoaError else { return false }
        return [
            .fileNoSuchFile, .fileReadNoSuchFile, .fileReadNoPermission, .fileWriteNoPermission,
            .fileWriteVolumeReadOnly,
        ].contains(error.code)
    }
}
