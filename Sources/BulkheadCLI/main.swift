import BulkheadTool
import Glibc

exit(await Tool.run(Array(CommandLine.arguments.dropFirst())))
