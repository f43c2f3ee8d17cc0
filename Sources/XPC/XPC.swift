@_exported import BulkheadSession
