import EchoAPI
import FeatureAPI

@main
@MainActor final class MainActorHelper: MainActorMirrorExtension {
    func mirror(records: [Record]) -> [Record] { records }
}
