import Testing

@testable import BulkheadSession

@Test(arguments: [false, true])
func aTaskLearnsOfACancellationThatCameBeforeIt(isCancelled: Bool) async {
    let cancellation = Cancellation()
    if isCancelled { cancellation.cancel() }
    await Task.detached {
        #expect(cancellation.attach() == !isCancelled)
        #expect(Task.isCancelled == isCancelled)
        cancellation.detach()
    }.value
}
