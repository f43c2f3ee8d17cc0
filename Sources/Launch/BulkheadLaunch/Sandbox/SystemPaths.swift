/// What a default-level helper has with no permission, in the places of Debian, Fedora and Arch.
///
/// These are the places where a distribution puts its software. Applications keep their own files, and their secrets, in
/// the rest of /usr, /opt and /etc.
package enum SystemPaths {
    /// Programs and libraries. Some packages keep scripts among their shared data.
    package static let programs: [String] =
        ["bin", "sbin", "lib", "lib32", "lib64"].map { "/\($0)" }
        + ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share"].flatMap { ["/usr/\($0)", "/usr/local/\($0)"] }

    static let data: [String] = [
        // A compiler's headers.
        "/usr/include", "/usr/local/include",
        // What the packages of fonts, Ghostscript and TeX generate.
        "/var/cache/fontconfig", "/var/lib/ghostscript", "/var/lib/texmf",
        // The hardware.
        "/sys/devices/system/node", "/sys/kernel/mm",
    ]

    /// Patterns in /etc. Each match is granted only if every user may read it.
    static let settings: [String] = [
        // The loader and glibc.
        "ld.so.conf", "ld.so.conf.d", "nsswitch.conf", "passwd", "group", "hosts", "host.conf", "gai.conf", "services",
        "protocols", "localtime", "timezone", "locale.alias",
        // The distribution.
        "os-release", "debian_version", "alternatives",
        // OpenSSL and its like, which read these even with no network.
        "ssl/certs", "ssl/openssl.cnf", "pki/tls/openssl.cnf", "pki/ca-trust", "crypto-policies", "gnutls",
        // Kinds of file, fonts and paper.
        "mime.types", "magic", "fonts", "papersize", "xml", "sgml",
        // Programs that fail, or lose their own restrictions, without their settings.
        "gitconfig", "gitattributes", "ghostscript", "groff", "ImageMagick-[0-9]*", "libreoffice", "texmf",
        // Languages.
        "java", "java-*-openjdk", "perl", "python3.*",
    ].map { "/etc/\($0)" }
}
