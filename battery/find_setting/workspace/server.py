import os
from http.server import HTTPServer, SimpleHTTPRequestHandler

from settings import load

if __name__ == "__main__":
    config = load(os.environ.get("STAGE", "dev"))
    HTTPServer(("127.0.0.1", config.getint("web", "port")), SimpleHTTPRequestHandler).serve_forever()
