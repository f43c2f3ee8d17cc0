@_exported public import BulkheadSession
@_exported public import BulkheadWire
