internal import BulkheadManifest
internal import SwiftSyntax

/// What is generated for one protocol.
struct Stubs {
    let interface: Interface
    let point: String
    let condition: Condition
    /// Whether helpers implement it, and not only hosts.
    var isHelpers: Bool = true
    /// What those helpers can call back.
    var host: Interface?
    /// False if a dependency has its client and handler already, so that only `current` is missing.
    var needsTypes: Bool = true
    var needsCurrent: Bool = false

    /// How they use what they name.
    var use: Use { Use(condition: condition, deprecation: interface.availability.deprecation) }

    /// For each of the target's own points, its interface's stubs and, once for each protocol, its host interface's.
    static func all(for points: Points, reader: InterfaceReader) -> [Stubs] {
        var result: [Stubs] = []
        for point in points.own {
            // Variants that differ only in their other attributes share their stubs.
            let variants = points.own.filter { $0.definition.use.syntax == point.definition.use.syntax }
            let agree = variants.allSatisfy {
                $0.definition.name == point.definition.name
                    && $0.definition.interface?.path == point.definition.interface?.path
                    && $0.definition.hostInterface?.path == point.definition.hostInterface?.path
            }
            guard !agree || point.definition.condition == variants[0].definition.condition else { continue }
            let outer = agree ? point.definition.use.condition : point.definition.condition
            let hosts = point.hostProtocols.map(reader.read)
            for declaration in point.protocols {
                let interface = reader.read(declaration)
                let condition = outer + declaration.condition + interface.availability.condition
                let host = hosts.first {
                    !$0.declaration.condition.excludes(condition) && !$0.availability.condition.isNever
                }
                result.append(
                    Stubs(interface: interface, point: point.record.identifier, condition: condition, host: host))
            }
            for host in hosts { addHost(host, of: point, among: points, to: &result) }
        }
        return result
    }

    /// These stubs follow the protocol's condition and not the point's, since several points may share them.
    private static func addHost(_ host: Interface, of point: Point, among points: Points, to result: inout [Stubs]) {
        func isHost(_ declaration: TypeDeclaration) -> Bool { declaration.syntax.id == host.declaration.syntax.id }
        guard !result.contains(where: { $0.needsCurrent && isHost($0.interface.declaration) }),
            !points.imported.flatMap(\.hostProtocols).contains(where: isHost)
        else { return }
        let hasTypes = (points.own + points.imported).flatMap(\.protocols).contains(where: isHost)
        result.append(
            Stubs(
                interface: host, point: point.record.identifier,
                condition: host.declaration.condition + host.availability.condition, isHelpers: false,
                needsTypes: !hasTypes, needsCurrent: true))
    }
}
