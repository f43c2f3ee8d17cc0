internal import BulkheadManifest
internal import SwiftSyntax

/// Which of the types in a target's messages get a direct coder there, and why each of the others goes through Codable.
///
/// `CodingKeys`, generic parameters, private fields and being in another module don't keep a type from having one.
struct DirectCoders {
    /// The types without source that the runtime codes directly, and the names that only go with those.
    private static let builtIn: Set<String> = Set(
        """
        Bool String Int Int8 Int16 Int32 Int64 UInt UInt8 UInt16 UInt32 UInt64 Double Float Float32 Float64 TimeInterval
        Array Dictionary Set Optional Data Date UUID URL Void Never AsyncThrowingStream Error SharedFile SharedBuffer
        ReusableBuffer XPCEndpoint Swift Foundation FoundationEssentials Bulkhead
        """.split(whereSeparator: \.isWhitespace).map(String.init))

    private(set) var types: [PlainType] = []
    private var reasons: [SyntaxIdentifier: String] = [:]
    private let module: Module
    private let describer: InterfaceDescriber

    init(for stubs: [Stubs], in module: Module, points: Points, workspace: Workspace) {
        self.module = module
        describer = InterfaceDescriber(point: "", workspace: workspace)
        let reader = PlainTypeReader(target: module, workspace: workspace)
        let needed = Self.values(in: stubs.map(\.interface), of: module, describer: describer)
        let inherited =
            needed.allSatisfy { workspace.module(of: $0) === module }
            ? [] : Self.typesOfDependencies(points: points, describer: describer)
        for type in needed {
            do {
                let plain = try reader.read(type)
                if !inherited.contains(type.syntax.id) { types.append(plain) }
            } catch {
                reasons[type.syntax.id] = error.reason
            }
        }
    }

    /// For `bulkhead inspect`.
    func slowTypes(of interface: Interface) -> [InterfaceRecord.SlowType] {
        let all = Self.values(in: [interface], of: module, describer: describer)
        let declared = all.filter { !isOnlyNamespace($0, among: all) }.compactMap { type in
            reasons[type.syntax.id].map { InterfaceRecord.SlowType(name: type.qualifiedName, reason: $0) }
        }
        return declared
            + describer.undeclaredTypes(of: interface, errorsFrom: module).subtracting(Self.builtIn).sorted().map {
                InterfaceRecord.SlowType(name: $0, reason: "has no source")
            }
    }

    /// Whether it is there only as the `Outer` of some `Outer.Inner`.
    private func isOnlyNamespace(_ type: TypeDeclaration, among all: [TypeDeclaration]) -> Bool {
        all.contains { $0.scope.starts(with: type.path) }
            && !describer.workspace.conformances(of: type).contains { $0.name.hasSuffix("odable") }
    }

    /// Most of the errors that other modules declare are never thrown here, so coders would only take time to compile.
    private static func values(in interfaces: [Interface], of module: Module, describer: InterfaceDescriber)
        -> [TypeDeclaration]
    {
        describer.types(of: interfaces, errorsFrom: module).filter { $0.aliasedType == nil }
    }

    /// A type may conform only once, so one that a dependency sends keeps the coder that it has there.
    private static func typesOfDependencies(points: Points, describer: InterfaceDescriber) -> Set<SyntaxIdentifier> {
        let (workspace, ignored) = (describer.workspace, Problems())
        let modules = workspace.modules.filter { module in points.imported.contains { $0.module === module } }
        let types = modules.flatMap { module in
            let stubs = Stubs.all(
                for: Points(for: module, in: workspace, problems: ignored),
                reader: InterfaceReader(target: module, workspace: workspace, problems: ignored))
            return values(in: stubs.map(\.interface), of: module, describer: describer)
        }
        return Set(types.map(\.syntax.id))
    }
}
