import socketserver
import threading

import pytest
from test_suite import trace


class Greeter(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"hello")


@pytest.fixture
def server():
    with socketserver.TCPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield server
    trace("after")


def test_fails_with_a_server(server):
    trace(server.server_address[1])
    raise RuntimeError("boom")
