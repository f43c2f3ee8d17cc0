#!/bin/bash
# The sandbox table, as root with --system and as an ordinary user with --user: directly, and then under that manager.
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/../systemd/support.sh"

cp "$root/.build/debug/BulkheadLesserKernel" lesser
lesser=$PWD/lesser
puppet() { host puppet "$@"; }
under() { "$lesser" "${@:1:$#-1}" -- app/BulkheadProbeHost puppet "${!#}"; }

# holds LEVEL LAYERS [PREFIX...]: a host that is run so reports those layers, and its helper's results are the table's.
holds() {
    "${@:3}" app/BulkheadProbeHost puppet "layers=$1" "table=$1" >results 2>warnings
    cat warnings results >log
    logged "^layers: $2$" && compare "$1" >log
}
compare() {
    local in_system_unit=0
    [[ ${BULKHEAD_LAUNCH-}$scope != systemd--system ]] || in_system_unit=1
    awk -v "level=$1" -v "user=$EUID" -v in_system_unit=$in_system_unit \
        -f "$root/Tests/EndToEnd/sandbox/compare.awk" "$root/docs/security.md" control results
}
both_hold() { holds enhanced "$@" && holds standard "$@"; }
# The same for forks, whose control group is not their own.
forks_hold() { holds enhanced-fork "$@" && holds standard-fork "$@"; }

before_finish() { rm -rf /tmp/bulkhead-puppet; }
coproc victim { exec app/BulkheadPuppet victim; }
read -r PUPPET_TARGETS <&"${victim[0]}"
export PUPPET_TARGETS
puppet table=unconfined >control
# A user's manager can limit memory only on version 2 of control groups.
cgroup=
[[ $scope == --user && ! -e /sys/fs/cgroup/cgroup.controllers ]] || cgroup=', cgroup'
all="seccomp, landlock, namespaces$cgroup"

check "an unconfined helper can do it all" holds unconfined none
sed -n 's/^note: /     /p' log
check "the table holds" both_hold "$all"
check "and the comparison would notice another level's results" refuses '^Run a program: allowed' compare enhanced
check "it holds in forks" forks_hold "seccomp, landlock, namespaces"
check "and in forks without namespaces" forks_hold "seccomp, landlock" "$lesser" no-namespaces --
check "without namespaces" both_hold "seccomp, landlock$cgroup" "$lesser" no-namespaces --
check "or with ones in which nothing can be mounted" both_hold "seccomp, landlock$cgroup" "$lesser" no-mounts --
check "which can be turned off" holds enhanced "seccomp, landlock$cgroup" env BULKHEAD_SANDBOX=no-namespaces
check "and then other files can be seen" grep -q '^Learn that another file exists.*|0|0|0$' results
check "without Landlock" both_hold "seccomp, namespaces$cgroup" "$lesser" no-landlock --
check "with a warning for a helper that may write" grep -q 'only partly confined.*can write to the files that it is handed' warnings
check "and none for one that may not" holds enhanced "seccomp, namespaces$cgroup" "$lesser" no-landlock --
check "which writes nowhere" test ! -s warnings -a "$(grep -c '^Write.*|1|1|1$' results)" = 4
if is_thorough; then
    for version in 1 2 5; do
        check "with only version $version of Landlock" both_hold "seccomp, landlock$cgroup" "$lesser" no-namespaces "landlock=$version" --
    done
    check "in forks with version 1 of Landlock" forks_hold "seccomp, landlock, namespaces" "$lesser" landlock=1 --
    check "and with version 5 and no namespaces" forks_hold "seccomp, landlock" "$lesser" no-namespaces landlock=5 --
fi

check "with no gate and no namespaces, nothing runs" says '^sandboxUnavailable.*allow-whole-proc' under listener no-namespaces layers=enhanced
check "unless an operator allows the whole of /proc" says '^Hello from a resource$' \
    env BULKHEAD_SANDBOX=allow-whole-proc "$lesser" listener no-namespaces -- app/BulkheadProbeHost enhanced resource
check "with a warning" logged "only partly confined.*command lines"
check "with neither layer, nothing runs" says '^sandboxUnavailable mayHaveRun=false' under no-landlock no-namespaces layers=enhanced
check "and the error names both, and the way out" logged 'Neither Landlock .*namespaces \(clone: .*allow-seccomp-only'
check "as doctor does" exits 1 "$lesser" no-landlock no-namespaces -- "$root/.build/debug/bulkhead" doctor
check "which is content with either" exits 0 "$lesser" no-landlock -- "$root/.build/debug/bulkhead" doctor
alone=(env BULKHEAD_SANDBOX=allow-seccomp-only "$lesser" no-landlock no-namespaces --)
check "an operator can allow seccomp alone" holds standard "seccomp$cgroup" "${alone[@]}"
check "under EnhancedSecurity too" holds enhanced "seccomp$cgroup" "${alone[@]}"
check "with a warning" grep -q "only partly confined.*can read all that its user can" warnings
check "which is true" grep -q '^Read another file|0|0|0$' results
check "though it can't write" grep -q '^Write another file|1|1|1$' results
check "allowing that takes no layer away" says "^layers: $all$" env BULKHEAD_SANDBOX=allow-seccomp-only app/BulkheadProbeHost puppet layers=enhanced
check "a slip in the variable is an error" says '^launchFailed.*may have only' env BULKHEAD_SANDBOX=no-namespace app/BulkheadProbeHost puppet layers=enhanced

check "an unconfined helper can fill shared memory" says '^filled$' puppet fill=unconfined
if [[ $cgroup ]]; then
    for level in enhanced standard; do
        check "a cgroup ends the $level helper" says '^helperExited.*memory limit of 64 MiB' puppet "fill=$level" "layers=$level"
        check "and the next starts" logged '^layers'
    done
    no_scope_is_left() { prints_nothing manager list-units --plain --no-legend --all 'bulkhead-*.scope'; }
    check "no scope is left" eventually no_scope_is_left
fi

if [[ $scope == --system ]]; then
    check "a system service's helper stays in its unit" says '^layers: seccomp, landlock, namespaces$' \
        systemd-run --quiet --pipe "$PWD/app/BulkheadProbeHost" puppet layers=enhanced

    in_scope() { systemd-run --quiet --scope --property "$1" app/BulkheadProbeHost puppet layers=enhanced "${@:2}"; }
    check "and so does one whose host has a memory limit" says '^layers: seccomp, landlock, namespaces$' in_scope MemoryMax=2G
    limits_tasks() { systemctl show --property TasksMax 'bulkhead-*.scope' | grep -x TasksMax=77; }
    check "a helper's scope has its host's limit on tasks" exits 0 in_scope TasksMax=77 pause < <(eventually limits_tasks >tasks)
    check "as the manager says" test -s tasks

    # As an ordinary user and the first process, with a read-only root and no namespaces of its own.
    contained() {
        # shellcheck disable=SC2016
        unshare --pid --fork --mount-proc bash -c '
            for path in / /tmp; do ! mountpoint -q $path || mount -o remount,bind,ro $path; done
            exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"' - "$lesser" "$@"
    }
    check "in a container, a helper is confined" says '^layers: seccomp, landlock$' contained no-namespaces -- app/BulkheadProbeHost puppet layers=enhanced
    check "and has namespaces if the container allows them" says '^layers: seccomp, landlock, namespaces$' contained -- app/BulkheadProbeHost puppet layers=enhanced
    check "a crash there is explained" says 'Fatal error: boom' contained no-namespaces -- app/BulkheadProbeHost enhanced crash=boom resource
    check "and the helper replaced" logged '^Hello from a resource$'
    check "the default level says that it needs a folder" says 'Read-only file system.*Set TMPDIR' contained no-namespaces -- app/BulkheadProbeHost standard pid
    install -d -m 1777 /dev/shm/scratch
    check "given one, its programs leave no zombies" says '^0 others$' contained no-namespaces -- env TMPDIR=/dev/shm/scratch app/BulkheadProbeHost standard program crash=boom zombies
fi

bulkhead install "$scope" app/BulkheadProbeHost &>/dev/null
export BULKHEAD_LAUNCH=systemd
if [[ $scope == --user ]]; then
    manager set-environment "PUPPET_TARGETS=$PUPPET_TARGETS"
    check "a user unit's unconfined helper can do it all" holds unconfined none
    check "the table holds for user units" both_hold "$all"
    check "and for their forks" forks_hold "seccomp, landlock, namespaces"
else
    check "the table holds for system units" both_hold "seccomp, landlock, cgroup"
    check "and for their forks" forks_hold "seccomp, landlock"
fi
[[ -z $cgroup ]] || check "a unit's cgroup holds shared memory" says '^helperExited.*memory limit' puppet fill=enhanced
check "a helper's last words are read from a large pipe" says '^last words$' puppet flood=unconfined
# This listens like the journal, and never reads.
systemd-socket-activate --listen "$PWD/stalled" sleep 600 &>/dev/null &
stalled=$!
eventually test -S stalled
drop_in bulkhead.table-unconfined.Puppet@.service "StandardOutput=file:$PWD/stalled"
check "even if the journal has stalled" says '^last words$' puppet flood=unconfined
check "the stalled one was in use" eventually grep -qx sleep "/proc/$stalled/comm"
kill $stalled

# Prints each call that is named in the sandbox's rules, exists here, and is not among those that a unit allows.
denied_by() {
    sed -n '/^static const struct rule rules/,/^};/p' "$root/Sources/Launch/CBulkheadLaunch/filter.c" | grep -v SANITIZED | grep -o '"[a-z][a-z0-9_ ]*"' |
        tr -d '"' | tr ' ' '\n' | grep -xFf <(systemd-analyze syscall-filter @known | tr -d ' ') |
        sort -u | comm -23 - <(manager show -P SystemCallFilter "$1" | tr ' ' '\n' | sort -u) | xargs
}
check "a unit allows every call that the default level does" says '^$' denied_by bulkhead.table-standard.Puppet@x.service
# A user's supervisor needs capset for its namespaces.
check "and under EnhancedSecurity, all but those of the default level and of writers" \
    says "^$([[ $scope == --user ]] || echo 'capset ')chown fchown fchownat lchown setresuid setreuid setuid\$" \
    denied_by bulkhead.table-enhanced.Puppet@x.service

unit=bulkhead.table-enhanced.Puppet@.service
drop_in $unit SystemCallFilter=~landlock_create_ruleset
[[ $scope == --system ]] || check "a user unit does without Landlock" holds enhanced "seccomp, namespaces$cgroup"
if is_thorough; then
    drop_in $unit SystemCallFilter=~landlock_create_ruleset RestrictNamespaces=yes
    check "with neither, a unit refuses" says '^sandboxUnavailable.*Neither Landlock' puppet layers=enhanced
    drop_in $unit SystemCallFilter=~landlock_create_ruleset RestrictNamespaces=yes Environment=BULKHEAD_SANDBOX=allow-seccomp-only
    check "unless its operator allows seccomp alone" holds enhanced "seccomp$cgroup"
    is_warned() { journalctl -p warning -o cat -t Puppet | grep 'only partly confined' >/dev/null; }
    check "which the journal warns of" eventually is_warned
fi
