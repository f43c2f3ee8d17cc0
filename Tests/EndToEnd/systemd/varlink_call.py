"""Makes one varlink call, and prints each reply.

varlink_call.py SOCKET [--more] METHOD PARAMETERS|huge [r:PATH | w:PATH]...
"""

import contextlib
import json
import os
import socket
import sys

path, *words = sys.argv[1:]
more = words[0] == "--more"
method, parameters, *files = words[more:]
if parameters == "huge":
    parameters = json.dumps({"with": "x" * (90 << 20)})
message = f'{{"method": "{method}", "more": {json.dumps(more)}, "parameters": {parameters}}}\0'.encode()
descriptors = [os.open(file[2:], os.O_WRONLY | os.O_CREAT if file[0] == "w" else os.O_RDONLY) for file in files]

with socket.socket(socket.AF_UNIX) as client:
    client.connect(path)
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        client.sendall(message[socket.send_fds(client, [message[:4096]], descriptors) :])
    unread = b""
    while piece := client.recv(65536):
        *replies, unread = (unread + piece).split(b"\0")
        for reply in map(json.loads, replies):
            print(json.dumps(reply))
            if not reply.get("continues"):
                sys.exit("error" in reply)
sys.exit("There was no last reply.")
