#!/bin/bash
# Programs that bring a runtime of their own, in a default-level helper, as root with --system and as an ordinary user with
# --user: launched directly, without namespaces, and then by that manager.
# The scripts in single quotes are for the helper's shell.
# shellcheck disable=SC2016
set -euo pipefail
scope=$1
# shellcheck source=Tests/EndToEnd/systemd/support.sh
source "$(dirname "$0")/support.sh"

cp "${RELEASE_PRODUCTS:-$root/.build/debug}"/BulkheadWorkshop{Host,Helper} app
on() { timeout 600 app/BulkheadWorkshopHost "$@" >log 2>&1; }
# prints PATTERN POINT STEP...: the step succeeds, and one whole line of its output matches.
prints() { on "${@:2}" && grep -qxE "$1" log; }

cat >Jobs.java <<'END'
import java.net.*; import java.nio.file.*; import java.util.*;
class Jobs {
    public static void main(String[] words) throws Exception {
        switch (words[0]) {
        case "interfaces" -> {
            try { System.out.println(NetworkInterface.networkInterfaces().map(NetworkInterface::getName).toList()); }
            catch (SocketException error) { System.out.println(error.getMessage()); }
        }
        case "temporary" -> System.out.println(Files.readString(Files.writeString(Files.createTempFile("a", "b"), "kept")));
        case "read" -> System.out.println(Files.readString(Path.of(words[1])));
        case "churn" -> {
            var recent = new byte[50][];
            for (int index = 0; index < 4000; index++) recent[index % 50] = new byte[1 << 20];
            System.out.println("churned");
        }
        }
    }
}
END
cat >interfaces.go <<'END'
package main
import ("fmt"; "net")
func main() {
    all, err := net.Interfaces()
    addresses, other := net.InterfaceAddrs()
    for _, each := range all { fmt.Print(each.Name, " ") }
    fmt.Println(addresses, err, other)
}
END
javac Jobs.java
GOCACHE=$PWD/go-cache HOME=$PWD CGO_ENABLED=0 go build interfaces.go
echo '<p>Dear reader</p>' >page.html
printf 'Dear reader' >letter
java() { prints "$1" "$2" sh "cp \"\$1\" Jobs.class; java $3" r:Jobs.class; }
print_page='cp "$1" page.html; chromium --headless --no-sandbox --print-to-pdf=page.pdf page.html && pdftotext page.pdf -'

# programs LOOPBACK: its interface, if it has one.
programs() {
    check "Chromium prints a page" prints 'Dear reader' plain sh "$print_page" r:page.html
    check "Node lists its interfaces" prints "<$1>" plain sh 'node -p "\`<\${Object.keys(os.networkInterfaces())}>\`"'
    check "so does Go" prints "${1:+lo }\[${1:+127.0.0.1/8 127.0.0.2/8}\] <nil> <nil>" plain sh 'install "$1" list; ./list' r:interfaces
    check "also under an OpenFileLimit" prints '\[\] <nil> <nil>' tenants sh 'install "$1" list; ./list' r:interfaces
    check "and iproute2" prints "${1:+lo }ended" plain sh 'echo $(ip -brief address | cut -d " " -f 1; ip link >/dev/null && echo ended)'
    check "and Java" java "$([[ $1 ]] && echo '\[lo\]' || echo 'No network interfaces configured')" plain 'Jobs interfaces'
    check "with Network, Go lists the machine's" prints '.*' communal sh 'install "$1" list; ./list' r:interfaces
    check "as it does outside" grep -qxF "$(./interfaces)" log
    check "Java makes a temporary file" java kept plain 'Jobs temporary'
    check "and in a fork" java kept tenants 'Jobs temporary'
    check "Java keeps within a MemoryLimit on a large machine" java churned configured '-XX:MaxRAM=32g Jobs churn'
    check "unless it is told to take more" not java churned configured '-Xms1g Jobs churn'
    for language in '' xx_YY.UTF-8; do
        LANG=$language check "Java opens café.docx with LANG='$language'" prints 'Dear reader' plain named café.docx letter \
            "base64 -d >Jobs.class <<<'$(base64 -w0 Jobs.class)'; java Jobs read \"\$1\""
    done
}

converts() {
    prints '.?Dear reader' plain named café.txt letter 'mkdir out; soffice --headless --convert-to pdf --outdir out "$1"; pdftotext out/café.pdf -'
}

echo "-- directly"
programs lo
LANG='' check "LibreOffice opens café.txt with no LANG" converts
LANG=xx_YY.UTF-8 check "and with one that isn't installed" converts
check "explain runs Chromium" says 'Dear reader' bulkhead explain app/BulkheadWorkshopHost plain sh "$print_page" r:page.html
check "and advises no permission for it" lacks 'reason: ' log
echo "-- without namespaces"
BULKHEAD_SANDBOX=no-namespaces programs ''
echo "-- as units"
check "install succeeds" exits 0 bulkhead install "$scope" app/BulkheadWorkshopHost
BULKHEAD_LAUNCH=systemd programs lo
