import Testing

@testable import BulkheadRuntime

@Test(arguments: [1, 64, 1 << 32] as [UInt64])
func aNumberedTableAgreesWithADictionary(stride: UInt64) {
    var table = NumberedTable<UInt64, Int>()
    var model = [UInt64: Int]()
    for step in 0..<20_000 {
        let key = UInt64.random(in: 1...200) * stride
        if model[key] == nil {
            table.add(step, forKey: key)
            model[key] = step
        } else {
            let removed = table.removeValue(forKey: key)
            #expect(removed == model.removeValue(forKey: key))
        }
        let probe = UInt64.random(in: 0...200) * stride
        let (found, count) = (table[probe], table.count)
        #expect(found == model[probe] && count == model.count)
    }
    let contents = Dictionary(uniqueKeysWithValues: zip(table.keys, table.values))
    #expect(contents == model)
}
