import Bulkhead
import CodingAPI
import EchoAPI
import FoundationEssentials
import Models

@main
struct CodingHelper: CodingExtension {
    func mirror<Value>(_ value: Value) -> Value { value }

    func records(_ value: [Record]) -> [Record] { value }

    func numbers(_ value: [Int]) -> [Int] { value }

    func data(count: Int, value: UInt8) -> Data { Data(repeating: value, count: count) }

    func buffer(count: Int, value: UInt8) throws -> SharedBuffer {
        try SharedBuffer(count: count) { $0.initializeMemory(as: UInt8.self, repeating: value) }
    }

    func filler(of buffer: ReusableBuffer) -> @Sendable (UInt8) async throws -> Void {
        { value in buffer.write { _ = $0.initializeMemory(as: UInt8.self, repeating: value) } }
    }
}
