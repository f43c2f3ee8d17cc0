import EchoAPI
import FeatureAPI

@main
actor ActorHelper: ActorMirrorExtension {
    func mirror(records: [Record]) -> [Record] { records }
}
