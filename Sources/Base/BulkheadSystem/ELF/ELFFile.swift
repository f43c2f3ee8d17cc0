internal import CBulkheadLinux

/// A 64-bit executable or shared library, read without running it. The file may be hostile: every read is bounded,
/// and what doesn't make sense is left out.
package struct ELFFile: ~Copyable {
    /// What the dynamic loader is told.
    package struct Linkage: Sendable {
        package var needed: [String] = []
        /// `DT_RPATH`, which also applies to the libraries that this file needs.
        package var inheritedSearchPath: String?
        /// `DT_RUNPATH`, which doesn't.
        package var searchPath: String?
    }

    package struct Hardening: Codable, Sendable {
        package var isPositionIndependent: Bool = false
        /// The loader's tables are filled at the start, and are then read-only.
        package var hasFullRELRO: Bool = false
        /// Some function checks its stack. The file doesn't say which.
        package var hasStackProtector: Bool = false
        package var hasNonExecutableStack: Bool = false

        package init() {}
    }

    private final class LastRead {
        var error: SystemError?
    }

    private static let largestPart: UInt64 = 16 << 20

    package let machine: UInt16
    package let isSharedObject: Bool
    private let file: Descriptor
    private let segments: [Elf64_Phdr]
    private let lastRead: LastRead = LastRead()

    /// Returns nil if this is no such file, or can't be read. Throws only if the answer would depend on the moment.
    package static func open(_ path: String) throws(SystemError) -> ELFFile? {
        do {
            // Opening a device can have effects.
            guard try FileStatus(path: path).isRegular else { return nil }
            return try ELFFile(Descriptor(reading: path))
        } catch {
            if error.isExhaustion { throw error }
            return nil
        }
    }

    /// Like `open` and then `read`, unless `memo` has the answer. It gets only what has been read without an error.
    package static func read<Value>(_ path: String, memo: FileMemo<Value?>, _ read: (borrowing ELFFile) -> Value?)
        throws(SystemError) -> Value?
    {
        do {
            return try memo.value(at: path) { (descriptor: consuming Descriptor) throws(SystemError) in
                guard let file = try ELFFile(descriptor) else { return nil }
                let value = read(file)
                if let error = file.lastRead.error { throw error }
                return value
            }
        } catch {
            if error.isExhaustion { throw error }
            return nil
        }
    }

    private init?(_ file: consuming Descriptor) throws(SystemError) {
        let stride = MemoryLayout<Elf64_Phdr>.size
        let start = try file.read(MemoryLayout<Elf64_Ehdr>.size, at: 0)
        guard start.starts(with: [0x7F] + "ELF".utf8 + [UInt8(ELFCLASS64), UInt8(ELFDATA2LSB)]),
            let header = start.load(Elf64_Ehdr.self, at: 0), header.e_phentsize == stride, header.e_phnum <= 256,
            let offset = Int32(exactly: header.e_phoff)
        else { return nil }
        let table = try file.read(Int(header.e_phnum) * stride, at: Int(offset))
        segments = (0..<Int(header.e_phnum)).compactMap { table.load(Elf64_Phdr.self, at: $0 * stride) }
        machine = header.e_machine
        isSharedObject = header.e_type == ET_DYN
        self.file = file
    }

    package func notes() -> [ELFNote] {
        var notes: [ELFNote] = []
        for segment in segments.filter({ $0.p_type == PT_NOTE }).prefix(8) {
            notes += ELFNote.parse(contents(of: segment), alignment: Int(clamping: segment.p_align))
        }
        return notes
    }

    /// What the linker computed from the file's contents, in hexadecimal. Stripping doesn't change it.
    package func buildID() -> String? {
        notes().lazy.compactMap(\.buildID).first
    }

    /// The path of the dynamic loader.
    package func interpreter() -> String? {
        guard let segment = segments.first(where: { $0.p_type == PT_INTERP }) else { return nil }
        return contents(of: segment).cString(at: 0)
    }

    /// The loader's entries, and where in the file their text starts.
    private func dynamicTable() -> (entries: [(tag: Int64, value: UInt64)], strings: UInt64)? {
        guard let segment = segments.first(where: { $0.p_type == PT_DYNAMIC }) else { return nil }
        let table = contents(of: segment)
        var entries: [(tag: Int64, value: UInt64)] = []
        while entries.count < 1024, let entry = table.load((Int64, UInt64).self, at: entries.count * 16), entry.0 != 0 {
            entries.append(entry)
        }
        guard let address = entries.first(where: { $0.tag == DT_STRTAB })?.value,
            let holder = segments.first(where: {
                $0.p_type == PT_LOAD && address >= $0.p_vaddr && address - $0.p_vaddr < $0.p_filesz
            })
        else { return nil }
        return (entries, holder.p_offset &+ (address - holder.p_vaddr))
    }

    /// Nil for a static executable.
    package func linkage() -> Linkage? {
        guard let (entries, strings) = dynamicTable() else { return nil }
        var linkage = Linkage()
        // Linkers put these names side by side, so one read usually has them all.
        var window: (start: UInt64, bytes: [UInt8]) = (0, [])
        for (tag, value) in entries where tag == DT_NEEDED || tag == DT_RPATH || tag == DT_RUNPATH {
            var found = Int(exactly: value &- window.start).flatMap(window.bytes.cString)
            for count in [1 << 10, 16 << 10] as [UInt64] where found == nil {
                window = (value, part(at: strings &+ value, count: count))
                found = window.bytes.cString(at: 0)
            }
            guard let text = found else { continue }
            if tag == DT_NEEDED { linkage.needed.append(text) }
            if tag == DT_RPATH { linkage.inheritedSearchPath = text }
            if tag == DT_RUNPATH { linkage.searchPath = text }
        }
        return linkage
    }

    /// The names that it offers to other files, and those that it needs of them.
    package func symbols() -> (defined: Set<String>, needed: Set<String>) {
        var symbols: (defined: Set<String>, needed: Set<String>) = ([], [])
        guard let header = part(at: 0, count: UInt64(MemoryLayout<Elf64_Ehdr>.size)).load(Elf64_Ehdr.self, at: 0) else {
            return symbols
        }
        let sections: [Elf64_Shdr] = table(
            at: header.e_shoff, bytes: UInt64(header.e_shnum) * UInt64(header.e_shentsize))
        guard let list = sections.first(where: { $0.sh_type == SHT_DYNSYM }), Int(list.sh_link) < sections.count else {
            return symbols
        }
        let names = part(at: sections[Int(list.sh_link)].sh_offset, count: sections[Int(list.sh_link)].sh_size)
        for symbol in table(at: list.sh_offset, bytes: list.sh_size) as [Elf64_Sym] {
            guard let name = names.cString(at: Int(symbol.st_name)), !name.isEmpty else { continue }
            if symbol.st_shndx == SHN_UNDEF { symbols.needed.insert(name) } else { symbols.defined.insert(name) }
        }
        return symbols
    }

    private func table<Entry: BitwiseCopyable>(at offset: UInt64, bytes count: UInt64) -> [Entry] {
        let bytes = part(at: offset, count: count)
        return stride(from: 0, to: bytes.count, by: MemoryLayout<Entry>.size).compactMap {
            bytes.load(Entry.self, at: $0)
        }
    }

    /// What it was built with against attacks on its memory.
    package func hardening() -> Hardening {
        var hardening = Hardening()
        hardening.isPositionIndependent = isSharedObject
        hardening.hasNonExecutableStack = segments.contains {
            $0.p_type == PT_GNU_STACK && $0.p_flags & UInt32(PF_X) == 0
        }
        guard let (entries, strings) = dynamicTable() else { return hardening }
        func value(_ tag: Int32) -> UInt64 { entries.first { $0.tag == tag }?.value ?? 0 }
        let bindsNow =
            entries.contains { $0.tag == DT_BIND_NOW } || value(DT_FLAGS) & UInt64(DF_BIND_NOW) != 0
            || value(DT_FLAGS_1) & UInt64(DF_1_NOW) != 0
        hardening.hasFullRELRO = bindsNow && segments.contains { $0.p_type == PT_GNU_RELRO }
        hardening.hasStackProtector = part(at: strings, count: value(DT_STRSZ)).contains(text: "__stack_chk_fail")
        return hardening
    }

    /// Whether it names the runtime of AddressSanitizer or ThreadSanitizer. Any file can.
    package func claimsSanitizer() -> Bool {
        guard let (entries, strings) = dynamicTable() else { return false }
        let names = part(at: strings, count: entries.first { $0.tag == DT_STRSZ }?.value ?? 0)
        // Not `__asan_init`, which every program that has Bulkhead in it names.
        return ["__asan_report_load1", "__asan_report_store1", "__tsan_func_entry"].contains(
            where: names.contains(text:))
    }

    private func contents(of segment: Elf64_Phdr) -> [UInt8] { part(at: segment.p_offset, count: segment.p_filesz) }

    private func part(at offset: UInt64, count: UInt64) -> [UInt8] {
        guard count <= Self.largestPart, offset < 1 << 62, let offset = Int(exactly: offset) else { return [] }
        do { return try file.read(Int(count), at: offset) } catch { lastRead.error = error }
        return []
    }
}
