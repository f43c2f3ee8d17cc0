import Bulkhead
import ForkAPI

@main
struct ShellHelper: RunnerExtension {
    func runTrue() async throws { _ = try await HelperProgram("true").run().checked() }
}
