#!/bin/bash
# BulkheadFetch, against servers that this starts on loopback.
set -euo pipefail
respond=$(dirname "$(readlink -f "$0")")/respond.sh
# shellcheck source=Tests/EndToEnd/extensions/support.sh
source "$(dirname "$0")/support.sh"

# certify NAME KEY [OPTION...]: a certificate for localhost and two addresses, from the test's authority.
certify() {
    openssl req -x509 -CA authority.pem -CAkey authority.key -nodes -subj /CN=test -days 1 -keyout "$1.key" -out "$1.pem" \
        -addext "subjectAltName=${names:-DNS:localhost,IP:127.0.0.1,IP:127.0.0.2}" -addext basicConstraints=CA:false \
        -newkey "${@:2}" 2>log
}
curve=(ec -pkeyopt ec_paramgen_curve:P-256)
openssl req -x509 -nodes -subj /CN=authority -days 1 -keyout authority.key -out authority.pem -newkey "${curve[@]}" 2>log
certify good "${curve[@]}"
certify rsa rsa:2048
certify short rsa:1024
certify sha1 "${curve[@]}" -sha1
names=DNS:elsewhere.invalid certify misnamed "${curve[@]}"
pin() { openssl pkey -in "$1.key" -pubout -outform DER | openssl dgst -sha256 -binary | base64; }

# So that the servers will offer what is weak.
printf '%s\n' 'openssl_conf=a' '[a]' 'ssl_conf=b' '[b]' 'system_default=c' '[c]' 'CipherString=ALL:@SECLEVEL=0' 'MinProtocol=TLSv1' >lax.cnf
cp "$respond" respond
servers=()
# socat now and then misses a SIGTERM, or leaves a child spinning. So each has a process group, which is killed.
before_finish() { disown -a && kill -KILL -- "${servers[@]/#/-}"; }
declare -A port
# serve NAME ADDRESS [CERTIFICATE [SOCAT OPTIONS]]
serve() {
    local listen=TCP-LISTEN:0
    [[ -z ${3-} ]] || listen=OPENSSL-LISTEN:0,verify=0,cert=$3.pem,key=$3.key${4:+,$4}
    OPENSSL_CONF=lax.cnf setsid socat -d -d "$listen,bind=$2,fork" "EXEC:./respond $1.requests" &>"$1.log" &
    servers+=($!)
    eventually grep -qs listening "$1.log"
    port[$1]=$(sed -n 's/.*listening on .*://p' "$1.log" | head -n 1)
}
serve good 127.0.0.1 good
serve other 127.0.0.2 good
serve plain 127.0.0.1
serve tls12 127.0.0.1 rsa max-version=TLS1.2
serve tls11 127.0.0.1 rsa min-version=TLS1.1,max-version=TLS1.1
serve static 127.0.0.1 rsa max-version=TLS1.2,cipher=AES128-GCM-SHA256
for name in short sha1 misnamed; do serve "$name" 127.0.0.1 "$name"; done
good=https://127.0.0.1:${port[good]} other=https://127.0.0.2:${port[other]} plain=http://127.0.0.1:${port[plain]}

approved web "$(may fetchHost 127.0.0.1)" "$(may fetchHost LocalHost)"
check "a host that lacks the stock helper is told what to add" says 'BulkheadFetch and bulkhead-fetch' on web "get=$good/"
ship_helpers
approved lax "$(may fetchHost 127.0.0.1 '"allowsPlainHTTP": true')" "$(may fetchHost 127.0.0.2)" "$(may fetchHost localhost)"
approved pinned "$(may fetchHost 127.0.0.1 "\"pins\": [\"$(pin short)\", \"$(pin good)\"]")"
approved offline "$(may extensionPoint bulkhead.plugin)"

check "an unknown authority is refused" says '^insecureConnection' on web "get=$good/"
export SSL_CERT_FILE=$PWD/authority.pem
check "a declared host is reached" prints '200 a, b GET /x authorization=secret' on web "get=$good/x"
check "also by name, in any case" says '^200' on web "get=HTTPS://localHOST:${port[good]}/"
check "each cookie that is set is a line of its own" prints 'Optional("id=1\na=b, c")' on web "cookies=$good/a"
check "no cookie is kept" prints '200 a, b POST /a one|200 a, b POST /b two' on web "post=$good/a one" "post=$good/b two"
check "any status is a response" says '^404' on web "get=$good/missing"
check "the extension itself has no network" says '^denied' on web "connect=${port[good]}"
check "one that declares no host is refused by its host" says '^inner permissionDenied' on offline "get=$good/"

check "an undeclared host is refused" says "^hostNotAllowed: The request is for '127.0.0.2'" on web "get=$other/"
check "so is a redirect to one" says "^hostNotAllowed: The request was redirected to '127.0.0.2'" on web "get=$good/302/$other/"
check "and a URL that only looks like a declared one" says '^badRequest' on web "get=https://127.0.0.1@127.0.0.2:${port[other]}/"
check "also with a fragment" says '^hostNotAllowed' on web "get=$other#@127.0.0.1/"
check "none of which reached it" test ! -e other.requests
check "a redirect to a declared host is followed, without the credentials" prints '200 a, b GET /end' on lax "get=$good/302/$other/end"
check "which stay within one origin" prints '200 a, b GET /end authorization=secret' on web "get=$good/302//end"
check "303 makes a GET, and 307 doesn't" prints '200 a, b GET /a|200 a, b POST /b text' \
    on web "post=$good/303//a text" "post=$good/307//b text"
check "redirects end" says '^tooManyRedirects' on web "get=$good/loop"
check "a file is no URL to redirect to" says '^badRequest' on web "get=$good/302/file:///etc/hosts"

check "plain HTTP is refused" says '^hostNotAllowed.*plain HTTP' on web "get=$plain/"
check "also by a redirect" says '^hostNotAllowed.*plain HTTP' on web "get=$good/302/$plain/"
check "an exception is for its one host" says '^hostNotAllowed.*plain HTTP' on lax "get=http://localhost:${port[plain]}/"
check "none of which reached it" test ! -e plain.requests
check "where it applies, it is allowed" says '^200' on lax "get=$plain/"

check "TLS 1.2 with forward secrecy is allowed" says '^200' on web "get=https://127.0.0.1:${port[tls12]}/"
works_for_a_lax_client() {
    printf 'GET / HTTP/1.0\r\n\r\n' | OPENSSL_CONF=lax.cnf openssl s_client -quiet -connect "127.0.0.1:${port[$1]}" &>log || true
    logged '200 OK'
}
for name in tls11 static short sha1 misnamed; do
    check "the $name server is refused" says '^insecureConnection' on web "get=https://127.0.0.1:${port[$name]}/"
    check "though it works for a lax client" works_for_a_lax_client "$name"
done

check "a backup pin is accepted" says '^200' on pinned "get=$good/"
check "a key that isn't pinned is refused" says '^pinMismatch' on pinned "get=https://127.0.0.1:${port[tls12]}/"
write_extension open lonely "$(may fetchHost 127.0.0.1 "\"pins\": [\"$(pin good)\"]")"
check "a pin needs a backup" refuses 'pins need a backup' add lonely

check "a header can be set" prints '200 a, b GET / x-test=a b' on web "header=$good/ X-Test a b"
check "but not Host" says '^badRequest' on web "header=$good/ Host elsewhere.invalid"
check "nor one with a line in it" says '^badRequest' on web "header=$good/ X-Test a"$'\r\n''Cookie: b'
check "a response is limited after it is decompressed" says '^tooLarge' on web "get=$good/bomb"

mkdir canned
# gets EXPECTED HEAD: the extension is sent that head and the standard input, and sees the status, X-Twice and the body.
gets() {
    { printf '%b' "$2" && cat; } >canned/next
    says "$1" on lax "get=$plain/canned/next"
}
ok='HTTP/1.1 200 OK\r\n' chunks='Transfer-Encoding: chunked\r\n'
coded() { gets "$1" "${ok}Content-Encoding: $2\r\n${3-}\r\n"; }
printf 'the whole body' | gzip >body.gzip
check "a compressed body is decoded" coded '^200  the whole body$' gzip <body.gzip

# The rest is about how a response is parsed, which is the same under every launcher.
[[ $launcher == direct ]] || exit 0
tail -c +11 body.gzip | head -c -8 >body.bare
{ printf '\x78\x9c' && cat body.bare && printf '\x27\x98\x05\x4f'; } >body.zlib
gzip <body.zlib >body.both
for form in gzip:gzip gzip:X-Gzip zlib:deflate bare:deflate 'both:deflate, gzip'; do
    file=body.${form%:*} coding=${form#*:}
    check "$file is decoded as $coding" coded '^200  the whole body$' "$coding" <"$file"
    for count in 0 1 9 -5 -1; do
        check "but not its first $count bytes" coded '^network.*cut short' "$coding" < <(head -c "$count" "$file")
    done
done
check "nor when the length agrees with what is left" coded '^network.*cut short' gzip 'Content-Length: 20\r\n' < <(head -c 20 body.gzip)
check "each member of a gzip body counts" coded '^200  the whole bodythe whole body$' gzip < <(cat body.gzip{,})
check "a wrong checksum is refused" coded '^network.*damaged' gzip < <(head -c -8 body.gzip && printf 12345678)
check "so is what follows a stream's end" coded '^network.*damaged' deflate < <(cat body.zlib{,})
for coding in br zstd; do
    check "and $coding, which isn't asked for" coded "^network.*'$coding'" "$coding" < <(printf '\x28')
done
check "a body that is said to be empty needs no decoding" coded '^200  $' gzip 'Content-Length: 0\r\n' </dev/null
check "nor does one that isn't sent" gets '^304  $' 'HTTP/1.1 304 Same\r\nContent-Encoding: gzip\r\nContent-Length: 9\r\n\r\n' </dev/null
check "only what can be checked is asked for" prints '200 a, b gzip, deflate|200 a, b gzip;q=0.5|200 a, b identity' \
    on web "get=$good/accepted" "header=$good/accepted Accept-Encoding br, gzip;q=0.5" "header=$good/accepted Range bytes=1-"

while IFS='|' read -r name expected response; do
    check "$name" gets "$expected" "$response" </dev/null
done <<END
a trailer is no header|^200 a text$|${ok}X-Twice: a\r\n$chunks\r\n4\r\ntext\r\n0\r\nX-Twice: late\r\n\r\n
nor does one begin a new response|^200 a text$|${ok}X-Twice: a\r\n$chunks\r\n4\r\ntext\r\n0\r\nHTTP/1.1: 200\r\n\r\n
a folded header is joined|^200 a b: c d text$|${ok}X-Twice: a\r\n  b: c\r\n\td\r\n\r\ntext
and is no header of its own|^200  text$|${ok}X-Other: a\r\n X-Twice: b\r\n\r\ntext
a header in Latin-1 keeps its letters|^200 café text$|${ok}X-Twice: caf\xe9\r\n\r\ntext
an interim response's headers are left out|^200 a text$|HTTP/1.1 103 Early\r\nX-Twice: b\r\nContent-Encoding: gzip\r\n\r\n${ok}X-Twice: a\r\n\r\ntext
an interim response alone is none|^network|HTTP/1.1 103 Early\r\nX-Twice: b\r\n\r\n
nor are headers that never end|^network|${ok}X-Twice: a\r\n
or that stop within a line|^network|${ok}X-Twice: a\r\nContent-Le
a body of the stated length is returned|^200  text$|${ok}Content-Length: 4\r\n\r\ntext
a shorter one is refused|^network|${ok}Content-Length: 5\r\n\r\ntext
so is one with two lengths|^network|${ok}Content-Length: 4\r\nContent-Length: 2\r\n\r\ntext
or without its last chunk|^network|$ok$chunks\r\n4\r\ntext\r\n
chunks are never taken for the body|^network|${ok}Transfer-Encoding:\r\n chunked\r\n\r\n4\r\ntext\r\n0\r\n\r\n
a redirect may be folded, and needs no body|^200 a, b GET /a%20b |HTTP/1.1 302 Moved\r\nContent-Encoding: gzip\r\nLocation:\r\n ../a b\r\n\r\n
one that is cut short isn't followed|^network|HTTP/1.1 302 Moved\r\nLocation: /a\r\n
nor is a trailer's|^302  $|HTTP/1.1 302 Moved\r\n$chunks\r\n0\r\nLocation: /a\r\n\r\n
END
