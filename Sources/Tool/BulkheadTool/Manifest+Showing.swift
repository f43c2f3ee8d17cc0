internal import BulkheadManifest

extension Policy {
    var sandboxName: String {
        switch sandbox {
        case .enhanced: "EnhancedSecurity"
        case .standard: "default"
        case .unconfined: "Unconfined (\(unconfinedReason ?? ""))"
        }
    }
}

extension Permission {
    var row: [String] { ["May", "\(action) (\(reason))"] }
}

extension DataUse {
    var row: [String] { ["Collects", "\(kind) (\(reason))"] }
}
