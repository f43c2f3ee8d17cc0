#!/bin/bash
# A shared service whose user has too many descriptors in flight, under a user's manager. Root has no such limit.
set -euo pipefail
scope=--user
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

unit=bulkhead.shared.BulkheadSharedHelper.service
bulkhead install --user app/BulkheadProbeHost &>/dev/null
drop_in "$unit" Environment=BULKHEAD_SERVICE_IDLE_MS=600000 LimitNOFILE=100

host shared count=a >log
check "the first host starts the service" logged '^1$'
supervisor=$(manager show --property MainPID --value "$unit")
sockets() { find "/proc/$supervisor/fd" -lname 'socket:*' | wc -l; }
is_asleep() { [[ $(cut -d ' ' -f 3 "/proc/$supervisor/stat") == S ]]; }
eventually is_asleep
usual=$(sockets)
# It has the host's control socket and the helper's end of the connection, and has tried to send that on.
holds_request() { (($(sockets) >= usual + 2)) && is_asleep; }

# They are more than the supervisor's limit, and fewer than the host's. It holds them until its input ends.
coproc holder {
    python3 -c '
import socket, sys
near, far = socket.socketpair()
socket.send_fds(near, [b"x"], [0] * 200)
print(flush=True)
sys.stdin.read()'
}
read -r <&"${holder[0]}"
host shared count=a >waiting 2>&1 &
waiting=$!
check "the supervisor keeps a host whose socket it can't send yet" eventually holds_request
check "which has no answer meanwhile" test ! -s waiting
input=${holder[1]}
exec {input}>&-
wait "$waiting" || true
cp waiting log
check "that host is served once the descriptors have been released" logged '^2$'
host shared count=a >log 2>&1 || true
check "and so is the next" logged '^3$'
