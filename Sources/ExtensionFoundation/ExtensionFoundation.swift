@_exported import Bulkhead
