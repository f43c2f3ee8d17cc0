/// What the generator is to read for one target.
package struct Plan: Sendable {
    package struct Package: Sendable {
        package var name: String
        package var manifest: String
        package var targets: [Target]

        package init(name: String, manifest: String, targets: [Target] = []) {
            self.name = name
            self.manifest = manifest
            self.targets = targets
        }
    }

    package struct Target: Sendable {
        package enum Kind: String, Sendable {
            case library
            case executable
            case test
        }

        package var name: String
        package var module: String
        package var kind: Kind
        package var sources: [String]
        /// The modules that it depends on, directly or not.
        package var dependencies: [String]
        /// The folder that its `Bundle.module` opens, if it has resources.
        package var resourceFolder: String?
        /// Whether it may have more than `sources`, as when another plugin writes some.
        package var mayHaveOtherSources: Bool = false

        package init(name: String, module: String, kind: Kind, sources: [String] = [], dependencies: [String] = []) {
            self.name = name
            self.module = module
            self.kind = kind
            self.sources = sources
            self.dependencies = dependencies
        }
    }

    /// The module to generate for.
    package var module: String
    package var packages: [Package]

    package init(module: String, packages: [Package]) {
        self.module = module
        self.packages = packages
    }
}
