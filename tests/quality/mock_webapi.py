"""A stand-in for the MRIQC Web API on loopback, with Eve's filters and paging."""

import json
import threading
from functools import reduce
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

PAGE_SIZE = 25


class MockWebApi(HTTPServer):
    """Serves `records`. `faults` maps a request's number to a status, "html" or "cut"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v1"
        self.records, self.requests, self.faults = [], [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        self.server.requests.append(query)
        where = json.loads(query["where"]) | {"bids_meta.modality": address.path.split("/")[-1]}
        found = [record for record in self.server.records if _holds(where, record)]
        end = int(query["page"]) * PAGE_SIZE
        links = {"next": {"href": "unused"}} if end < len(found) else {}
        body = json.dumps({"_items": found[end - PAGE_SIZE : end], "_links": links}).encode()
        fault = self.server.faults.get(len(self.server.requests))
        if fault == "html":
            body = b"<html>Down for maintenance</html>"
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:40] if fault == "cut" else body)

    def log_message(self, *_):
        pass


def _holds(where, record):
    for field, wanted in where.items():
        value = reduce(dict.get, field.split("."), record)
        if isinstance(wanted, dict):
            if not wanted["$gte"] <= value <= wanted["$lte"]:
                return False
        elif value != wanted:
            return False
    return True
