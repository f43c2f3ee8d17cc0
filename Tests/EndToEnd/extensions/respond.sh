#!/bin/bash
# Answers one HTTP request for fetch.sh, and notes it in the file that the argument names.
set -euo pipefail
read -r method path _
echo "$method $path" >>"$1"
seen='' length=0 accepted=''
while IFS=$': \r' read -r name value && [[ $name ]]; do
    value=${value%$'\r'}
    case ${name,,} in
        authorization | cookie | x-test) seen+=" ${name,,}=$value" ;;
        content-length) length=$value ;;
        accept-encoding) accepted=$value ;;
    esac
done
body=$(head -c "$length")

answer() { printf 'HTTP/1.1 %s\r\nConnection: close\r\nSet-Cookie: id=1\r\nSet-Cookie: a=b, c\r\nX-Twice: a\r\nX-Twice: b\r\n%b\r\n' "$1" "${2-}"; }
case $path in
    /30[0-9]/*) answer "${path:1:3} Moved" "Location: ${path:5}\r\n" ;;
    /loop) answer '302 Moved' 'Location: /loop\r\n' ;;
    /bomb) answer '200 OK' 'Content-Encoding: gzip\r\n' && head -c 60M /dev/zero | gzip -1 ;;
    /canned/*) cat "${path:1}" ;;
    /accepted) answer '200 OK' && printf %s "$accepted" ;;
    /missing) answer '404 Not Found' ;;
    *) answer '200 OK' && printf %s "$method $path$seen${body:+ $body}" ;;
esac
