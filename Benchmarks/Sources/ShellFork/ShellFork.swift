import Bulkhead
import ForkAPI

@main
struct ShellFork: ForkedRunnerExtension {
    func runTrue() async throws { _ = try await HelperProgram("true").run().checked() }
}
