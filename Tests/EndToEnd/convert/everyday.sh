#!/bin/bash
# Everyday programs in a default-level helper with no permission, as root with --system and as an ordinary user with
# --user: launched directly, without namespaces, and then by that manager.
# The scripts in single quotes are for the helper's shell.
# shellcheck disable=SC2016
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/../systemd/support.sh"

cp "$root"/.build/debug/BulkheadWorkshop{Host,Helper} app
# prints TEXT SCRIPT: the script succeeds, and prints that text and no complaint.
prints() { exits 0 timeout 600 app/BulkheadWorkshopHost plain sh "set -e; $2" && [[ $(grep -v 'It will stop' log) == "$1" ]]; }

programs() {
    check "Ghostscript draws what Tesseract reads" prints 'Bulkhead holds' \
        'gs -q -dBATCH -dNOPAUSE -sDEVICE=pnggray -r150 -g900x200 -o page.png \
            -c "/Helvetica findfont 36 scalefont setfont 20 40 moveto (Bulkhead holds) show showpage"
        tesseract page.png - 2>/dev/null | head -n 1'
    check "pandoc converts" prints '<p><em>hi</em></p>' 'echo "*hi*" | pandoc -o a.docx; pandoc a.docx -t html'
    check "git commits and clones" prints text 'git init -q -b main a; cd a; echo text >f; git add f
        git -c user.name=n -c user.email=n@example.org commit -qm m; git clone -q . ../b; cat ../b/f'
    check "gcc compiles" prints 42 'printf "#include <stdio.h>\nint main(void) { puts(\"42\"); }" >a.c; gcc a.c; ./a.out'
    check "Python runs" prints 'text/html True' \
        'python3 -c "import mimetypes, os, sqlite3, ssl; ssl.create_default_context(); print(mimetypes.guess_type(\"a.html\")[0], os.cpu_count() > 0)"'
    check "Node runs" prints 'true 8' \
        'node -e "console.log(os.cpus().length > 0 && process.memoryUsage().rss > 0, crypto.randomUUID().indexOf(\"-\"))"'
    check "Java compiles and runs" prints 32 'echo "class A { public static void main(String[] a) throws Exception {
        System.out.println(java.security.MessageDigest.getInstance(\"SHA-256\").digest().length); } }" >A.java; java A.java'
}

echo "-- directly"
programs
echo "-- without namespaces"
BULKHEAD_SANDBOX=no-namespaces programs
echo "-- as units"
check "install succeeds" exits 0 bulkhead install "$scope" app/BulkheadWorkshopHost
BULKHEAD_LAUNCH=systemd programs
