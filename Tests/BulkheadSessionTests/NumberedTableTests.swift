import Testing

@testable import BulkheadSession

@Test(arguments: [1, 64, 1 << 32] as [UInt64])
func aNumberedTableAgreesWithADictionary(stride: UInt64) {
    var (table, model) = (NumberedTable<UInt64, Int>(), [UInt64: Int]())
    for step in 0..<20_000 {
        let key = UInt64.random(in: 1...200) * stride
        if model[key] == nil {
            table.add(step, forKey: key)
            model[key] = step
        } else {
            #expect(table.removeValue(forKey: key) == model.removeValue(forKey: key))
        }
        let probe = UInt64.random(in: 0...200) * stride
        #expect(table[probe] == model[probe] && table.count == model.count)
    }
    #expect(Dictionary(uniqueKeysWithValues: table.map { ($0.key, $0.value) }) == model)
}
