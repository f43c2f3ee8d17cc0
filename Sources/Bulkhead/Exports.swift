@_exported public import BulkheadSession
