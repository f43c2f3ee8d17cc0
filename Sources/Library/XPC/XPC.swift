@_exported import Bulkhead
@_exported import Dispatch
