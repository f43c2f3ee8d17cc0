internal import BulkheadSyntax
internal import SwiftSyntax

final class Package {
    let name: String
    let manifest: SourceFile

    init(name: String, manifest: SourceFile) { (self.name, self.manifest) = (name, manifest) }
}

final class Module {
    let target: Plan.Target
    let package: Package
    let files: [SourceFile]
    private var found: [[String]: [TypeDeclaration]] = [:]

    init(target: Plan.Target, package: Package, files: [SourceFile]) {
        (self.target, self.package, self.files) = (target, package, files)
    }

    var name: String { target.module }

    /// The declarations and extensions of the type with this path.
    func declarations(at path: [String]) -> [TypeDeclaration] {
        guard !path.isEmpty else { return [] }
        if let known = found[path] { return known }
        let all = files.flatMap { $0.types(at: path) + $0.types(at: [name] + path).filter(\.isExtension) }
        found[path] = all
        return all
    }
}

/// The sources that a plan names, with as much of Swift's name lookup as their syntax allows.
final class Workspace {
    let modules: [Module]
    private var homes: [ObjectIdentifier: Module] = [:]

    init(_ plan: Plan, read: (String) throws -> [UInt8]) rethrows {
        modules = try plan.packages.flatMap { planned in
            let package = Package(
                name: planned.name, manifest: SourceFile(path: planned.manifest, contents: try read(planned.manifest)))
            return try planned.targets.map { target in
                let files = try target.sources.sorted().map { SourceFile(path: $0, contents: try read($0)) }
                return Module(target: target, package: package, files: files)
            }
        }
        for module in modules {
            for file in module.files { homes[ObjectIdentifier(file)] = module }
        }
    }

    func module(of type: TypeDeclaration) -> Module { homes[ObjectIdentifier(type.file)]! }

    func modules(in package: Package) -> [Module] { modules.filter { $0.package === package } }

    func dependencies(of module: Module) -> [Module] { modules.filter { module.target.dependencies.contains($0.name) } }

    /// What `path` means inside `scope` in `file`. There can be several, under different `#if`s, or none, if it is
    /// declared where there is no source.
    func resolve(_ path: [String], in scope: [String], file: SourceFile?, of module: Module) -> [TypeDeclaration] {
        let imported = Set(file?.declarations.imports.map(\.module) ?? [])
        let others = dependencies(of: module).sorted { imported.contains($0.name) && !imported.contains($1.name) }
        func find(_ path: [String], in candidates: [Module]) -> [TypeDeclaration]? {
            for candidate in candidates {
                let found = candidate.declarations(at: path).filter {
                    !$0.isExtension && (candidate === module || $0.access > .internal)
                }
                // A private type of another file is a match only so that it can be reported as private.
                let visible = found.filter { $0.access > .private || $0.file === file }
                if !found.isEmpty { return visible.isEmpty ? found : visible }
            }
            return nil
        }
        // A dependency that the file doesn't import can't give the standard library's names another meaning.
        let reachable = [module] + others.filter { imported.contains($0.name) || !KnownTypes.contains(path[0]) }
        for length in (0...scope.count).reversed() {
            if let found = find(scope.prefix(length) + path, in: reachable) { return found }
        }
        return find(Array(path.dropFirst()), in: ([module] + others).filter { $0.name == path[0] }) ?? []
    }

    /// What a type written in `owner`'s inheritance clause means.
    func resolve(_ type: TypeSyntax, inheritedBy owner: TypeDeclaration) -> [TypeDeclaration] {
        guard let path = type.namePath else { return [] }
        return resolve(path, in: owner.scope, file: owner.file, of: module(of: owner))
            .filter { $0.syntax.id != owner.syntax.id }
    }

    /// What a name in the heading of `owner` stands for, through any aliases. A declaration is nil if it has no source.
    func meanings(of path: [String], writtenIn owner: TypeDeclaration, depth: Int = 0)
        -> [(name: String, declaration: TypeDeclaration?)]
    {
        let found = resolve(path, in: owner.isExtension ? [] : owner.scope, file: owner.file, of: module(of: owner))
        guard !found.isEmpty, depth < 16 else { return [(path[path.count - 1], nil)] }
        return found.flatMap { type in
            type.aliasedType == nil
                ? [(type.name, type)]
                : type.inherited.compactMap(\.namePath).flatMap { meanings(of: $0, writtenIn: type, depth: depth + 1) }
        }
    }

    /// The declaration and its extensions in its own module.
    func parts(of type: TypeDeclaration) -> [TypeDeclaration] {
        [type] + module(of: type).declarations(at: type.path).filter(\.isExtension)
    }

    /// The last name of all that a type inherits or conforms to, at any remove, and the condition on each.
    func conformances(of type: TypeDeclaration) -> [(name: String, condition: Condition)] {
        var found: [(name: String, condition: Condition)] = []
        var seen: Set<SyntaxIdentifier> = []
        func visit(_ type: TypeDeclaration, under condition: Condition) {
            guard seen.insert(type.syntax.id).inserted else { return }
            for part in parts(of: type) {
                for inherited in part.inherited {
                    guard let name = inherited.namePath?.last else { continue }
                    found.append((name, condition + part.condition))
                    for parent in resolve(inherited, inheritedBy: part) {
                        visit(parent, under: condition + part.condition)
                    }
                }
            }
        }
        visit(type, under: .always)
        return found
    }

    /// Whether it is a protocol that inherits Bulkhead's `RemoteObject`, and not another of that name.
    func refinesRemoteObject(_ type: TypeDeclaration) -> Bool {
        type.isProtocol && conformances(of: type).contains { $0.name == "RemoteObject" }
            && resolve(["RemoteObject"], in: type.scope, file: type.file, of: module(of: type)).isEmpty
    }

    /// The type and those around it, outermost first.
    func nesting(of type: TypeDeclaration) -> [TypeDeclaration] {
        guard !type.scope.isEmpty, let outer = resolve(type.scope, in: [], file: type.file, of: module(of: type)).first
        else { return [type] }
        return nesting(of: outer) + [type]
    }

    func effectiveAccess(of type: TypeDeclaration) -> Access { nesting(of: type).map(\.access).min() ?? type.access }
}

/// The Codable types that come from modules whose source isn't at hand.
enum KnownTypes {
    static let swift: Set<String> = Set(
        """
        Bool String Int Int8 Int16 Int32 Int64 Int128 UInt UInt8 UInt16 UInt32 UInt64 UInt128 Double Float Float16 Float32
        Float64 Array ContiguousArray Dictionary Set Optional Range ClosedRange PartialRangeFrom PartialRangeUpTo
        PartialRangeThrough Duration Never Void SIMD2 SIMD3 SIMD4 SIMD8 SIMD16 SIMD32 SIMD64 CollectionDifference
        ContinuousClock SuspendingClock TaskPriority Swift
        """.split(whereSeparator: \.isWhitespace).map(String.init))

    static let foundation: Set<String> = Set(
        """
        Data Date DateInterval DateComponents TimeInterval TimeZone Calendar Locale Decimal UUID URL URLComponents
        IndexPath IndexSet CharacterSet AttributedString Measurement PersonNameComponents CGFloat CGPoint CGSize CGRect
        """.split(whereSeparator: \.isWhitespace).map(String.init))

    /// How the names of the toolchain's generic types end, whether they are Codable or not.
    private static let genericEndings: [Substring] = """
        Array Slice Dictionary Optional Result Range RangeSet RangeFrom RangeUpTo RangeThrough Repeated Sequence
        Collection CollectionOfOne CollectionDifference Iterator Indices KeyValuePairs KeyPath StrideTo StrideThrough
        Unmanaged ManagedBuffer MemoryLayout Span Pointer KeyedDecodingContainer KeyedEncodingContainer TaskGroup
        TaskLocal AsyncStream AsyncThrowingStream Continuation Regex Atomic Measurement NSCache
        """.split(whereSeparator: \.isWhitespace)

    static let foundationModules: Set<String> = ["Foundation", "FoundationEssentials"]

    static func contains(_ name: String) -> Bool { swift.contains(name) || foundation.contains(name) }

    /// Whether a type without source is generic, as far as its name tells.
    static func isGeneric(_ name: String) -> Bool {
        ["Set", "Task", "Predicate"].contains(name) || name.hasPrefix("SIMD")
            || genericEndings.contains { name.hasSuffix($0) }
    }
}

extension Module {
    /// Whether the code generated for it may name something that `module` declares with this access.
    func canName(_ access: Access, in module: Module) -> Bool {
        access >= (module === self ? .internal : module.package === package ? .package : .public)
    }

    /// If so, which of its declarations and conformances are isolated is the compiler's to infer.
    var mayHaveDefaultIsolation: Bool {
        ["defaultIsolation", "default-isolation"].contains(where: package.manifest.mentions)
    }
}
