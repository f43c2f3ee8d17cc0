#!/bin/bash
# A host that is itself a hardened service, or on a machine that is set up unusually.
set -euo pipefail
scope=--system
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

# as_service SETTING... -- COMMAND...
as_service() {
    local settings=()
    while [[ $1 != -- ]]; do settings+=(--property "$1") && shift; done
    systemd-run --quiet --pipe --collect "${settings[@]}" "$@"
}
app=$PWD/app/BulkheadProbeHost
tool=$root/.build/debug/bulkhead
usual=SystemCallFilter=@system-service
# From systemd 254, the group has the calls of a sandbox too.
strict=("$usual" 'SystemCallFilter=~seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self')

check "a host whose filter kills for seccomp gets an error" exits 0 as_service "${strict[@]}" -- "$app" puppet layers=enhanced
check "which says what to add" logged '^sandboxUnavailable.*SystemCallFilter=seccomp landlock_create_ruleset'
check "as doctor does" refuses '^MISSING +seccomp .*SystemCallFilter=' as_service "${strict[@]}" -- "$tool" doctor
check "an unconfined helper starts there" says '^layers: none$' as_service "${strict[@]}" -- "$app" puppet layers=unconfined
check "with seccomp alone allowed, the error is for the other layers" says '^sandboxUnavailable.*Neither Landlock.*SystemCallFilter=' \
    as_service "${strict[@]}" SystemCallFilter=seccomp -- "$app" puppet layers=enhanced
check "a root host that may not drop its capabilities gets an error" says '^sandboxUnavailable.*capset' \
    as_service SystemCallFilter=~capset -- "$app" puppet layers=enhanced

mapfile -t documented < <(sed -n '/^## A host.s own unit/,/^```$/p' "$root/docs/systemd.md" | grep -E '^[A-Z][A-Za-z]+=' | grep -v ^ExecStart)
mapfile -t shorter < <(printf '%s\n' "${documented[@]}" | grep -v @mount)
# Its user has a /tmp of its own.
cp -R app /srv/app && app=/srv/app/BulkheadProbeHost
for level in enhanced standard; do
    check "the manual's unit for a host confines a helper at the $level level" says '^layers: seccomp, landlock' \
        as_service "${documented[@]}" -- "$app" puppet "layers=$level"
done
check "with namespaces" logged namespaces
check "and without its line for those, with the rest" says '^layers: seccomp, landlock$' \
    as_service "${shorter[@]}" -- "$app" puppet layers=enhanced
check "a helper in Swift works there" says '^Hello' as_service "${documented[@]}" -- "$app" enhanced resource

# As in WSL2. The /proc that with-systemd hides would do as a model for the helper's, so it goes.
with_proc() {
    # shellcheck disable=SC2016
    unshare --mount bash -c 'umount /run/.hidden /run/.hidden/proc 2>/dev/null
        mount -t proc -o "nosuid,nodev,noexec,$0" proc /mnt && umount --lazy /proc && mount --move /mnt /proc && exec "$@"' "$@"
}
for option in relatime noatime strictatime,nodiratime; do
    check "a helper has namespaces where /proc is $option" says '^layers: .*namespaces' with_proc "$option" "$app" puppet layers=enhanced
done

lesser=$root/.build/debug/BulkheadLesserKernel
check "under another seccomp listener, a helper starts" says '^4501500$' "$lesser" listener -- "$app" work streams
check "but one with a ThreadLimit is told why it can't" says '^launchFailed.*ThreadLimit.*WSL' "$lesser" listener -- "$app" work exhaust=threads
check "as doctor says" says '^absent +thread limits .*WSL' "$lesser" listener -- "$tool" doctor
check "on a kernel with no listeners, a helper starts" says '^[0-9]+$' "$lesser" no-listeners -- "$app" standard pid
check "but one with a ThreadLimit is told why it can't" says '^launchFailed.*ThreadLimit.*gVisor' "$lesser" no-listeners -- "$app" work exhaust=threads
check "as doctor says" says '^absent +thread limits .*gVisor' "$lesser" no-listeners -- "$tool" doctor
check "and otherwise doesn't" says '^ok +thread limits' "$tool" doctor

check "doctor finds the memory controller" says '^ok +memory controller' "$tool" doctor
[[ ! -e /sys/fs/cgroup/cgroup.controllers ]] || exit 0
without_memory() { unshare --mount bash -c 'umount /sys/fs/cgroup/memory && exec "$@"' - "$@"; }
check "and sees when it is missing" says '^absent +memory controller' without_memory "$tool" doctor
check "with it, a helper is given a scope" scopes_are 1 "$app"
check "without it, none is asked for" scopes_are 0 without_memory "$app"
