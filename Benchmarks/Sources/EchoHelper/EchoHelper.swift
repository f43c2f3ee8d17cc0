import EchoAPI
import FoundationEssentials
import Glibc

@main
struct EchoHelper: EchoExtension {
    func echo(_ small: Small) -> Small { small }

    func echo(records: [Record]) throws -> [Record] {
        guard records == Record.table else { throw WrongValue() }
        return records
    }

    func pageSum(of data: Data) -> UInt64 {
        stride(from: data.startIndex, to: data.endIndex, by: 4096).reduce(0) { $0 + UInt64(data[$1]) }
    }

    func processID() -> Int32 { getpid() }
}
