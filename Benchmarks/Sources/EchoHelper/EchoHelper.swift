import Bulkhead
import EchoAPI
import FoundationEssentials
import Glibc
import Synchronization

@main
struct EchoHelper: EchoExtension {
    func echo(_ small: Small) -> Small { small }

    func echo(records: [Record]) throws -> [Record] {
        guard records == Record.table else { throw WrongValue() }
        return records
    }

    func pageSum(of data: Data) -> UInt64 {
        data.withUnsafeBytes(sumOfPages)
    }

    func pageSum(ofBuffer buffer: SharedBuffer) -> UInt64 { buffer.withUnsafeBytes(sumOfPages) }

    func copies(of small: Small, count: Int) -> AsyncThrowingStream<Small, any Error> {
        let made = Counter()
        return AsyncThrowingStream {
            var item = small
            item.id = made.value.add(1, ordering: .relaxed).newValue
            return item.id <= count ? item : nil
        }
    }

    func mirror(records: [Record]) -> [Record] { records }

    func echo(tagged: [TaggedRecord]) throws -> [TaggedRecord] {
        guard tagged == TaggedRecord.table else { throw WrongValue() }
        return tagged
    }

    func mirror(counts: [String: Int]) -> [String: Int] { counts }

    func processID() -> Int32 { getpid() }

    func block(milliseconds: Int) { usleep(UInt32(milliseconds) * 1000) }

    func sumInChildTasks(upTo count: Int, hops: Bool) async -> Int {
        let mirror = Mirror()
        return await withTaskGroup { group in
            for number in 1...count { group.addTask { hops ? await mirror.reflect(number) : number } }
            return await group.reduce(0, +)
        }
    }
}

private actor Mirror {
    func reflect(_ number: Int) -> Int { number }
}

private final class Counter: Sendable {
    let value: Atomic<UInt64> = Atomic(0)
}

private func sumOfPages(_ bytes: UnsafeRawBufferPointer) -> UInt64 {
    stride(from: 0, to: bytes.count, by: 4096).reduce(0) { $0 + UInt64(bytes[$1]) }
}
