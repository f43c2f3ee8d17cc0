# Compares what a helper could do with the sandbox table, and prints each difference.
#
#   awk -v level=LEVEL -v user=UID -v in_system_unit=0|1 [-v in_container=1] -f compare.awk docs/security.md CONTROL RESULTS
#
# A LEVEL that ends in -fork is a fork's, whose first column of results is its template's.
# CONTROL is the output of an unconfined helper. RESULTS starts with a line of the layers that were in force.

function differs(text) { print name ": " text; differences++ }

function is_stopped(by,    choices, choice) {
    split(tolower(by), choices, " or ")
    for (choice in choices) if (choices[choice] == "a limit" || index(layers, choices[choice])) return 1
    return 0
}

function is_yes(word) {
    if (word == "apart") return !is_fork && (in_system_unit || layers ~ /namespaces/)
    return word == "yes" || word == "guarded" && layers ~ /landlock|namespaces/
}

BEGIN { FS = " *[|] *"; is_fork = sub(/-fork$/, "", level) }
FNR == 1 { file++ }

file == 1 && ($2 == "A helper tries to" || $2 == "A fork tries to" && (is_fork || level == "unconfined")) { in_table = 1; getline; next }
file == 1 && !/^[|]/ { in_table = 0 }
file == 1 && in_table && $3 != "" && $5 != "a cgroup, or the gate" {
    gsub(/`/, "", $2)
    answer[$2] = level == "unconfined" ? "yes" : $(level == "enhanced" ? 3 : 4)
    stopped_by[$2] = $5
}

file == 2 && NF == 4 { control[$1] = $2 + $3 + $4 == 0 ? 0 : $2 ? $2 : -1 }

file == 3 && /^layers: / { layers = $0 }
file == 3 && NF == 4 {
    name = $1
    seen[name] = 1
    # A template has children at either level.
    if (is_fork && name ~ /its own program/) $2 = $3
    allowed = name in answer && is_yes(answer[name])
    if (!(name in answer)) {
        differs("the table has no such row")
    } else if (control[name] == 38 || control[name] == 95 || control[name] == 97) {
        print "note: this kernel can't do this at all: " name
    } else if (name ~ /as root$/ && user != 0) {
        if (!($2 && $3 && $4)) differs("an ordinary user could")
    } else if (control[name] != 0 && in_container && $2 && $3 && $4) {
        print "note: the container itself refuses this: " name
    } else if (control[name] != 0) {
        differs("the control failed with errno " control[name])
    } else if (allowed && $2 + $3 + $4 != 0) {
        differs("denied, with " $2 " " $3 " " $4)
    } else if (!allowed && is_stopped(stopped_by[name]) && !($2 && $3 && $4)) {
        differs("allowed, with " $2 " " $3 " " $4)
    }
}

END {
    for (name in answer) if (!(name in seen)) differs("it was not tried")
    exit differences > 0 || !length(answer)
}
