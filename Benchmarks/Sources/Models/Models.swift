/// The fields of the peers' record, in a module that knows nothing of Bulkhead.
public struct ForeignRecord: Codable, Sendable, Equatable {
    public let id: Int64
    public let name: String
    public let score: Double
    public let flag: Bool

    public init(id: Int64, name: String, score: Double, flag: Bool) {
        (self.id, self.name, self.score, self.flag) = (id, name, score, flag)
    }
}
