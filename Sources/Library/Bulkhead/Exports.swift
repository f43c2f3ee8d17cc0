@_exported public import BulkheadDiscovery
@_exported public import BulkheadHelper
@_exported public import BulkheadHost
@_exported public import BulkheadPeers
@_exported public import BulkheadRuntime
@_exported public import BulkheadSystem
