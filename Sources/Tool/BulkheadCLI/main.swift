import BulkheadTool
import Glibc

exit(await Tool.run())
