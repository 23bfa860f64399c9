"""The cases' service: POST keeps a note, and GET returns them all. Usage: notes.py [PORT]"""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

notes = bytearray()


class Notes(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(notes)))
        self.end_headers()
        self.wfile.write(notes)

    def do_POST(self) -> None:
        notes.extend(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.do_GET()


server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8080), Notes)
print(server.server_port, flush=True)
server.serve_forever()
