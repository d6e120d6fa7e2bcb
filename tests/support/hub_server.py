"""A loopback server that implements enough of the Hub's protocol for one model repository."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPO_ID = "me/model"


class HubServer(ThreadingHTTPServer):
    """The token "full" has all rights, and "write-only" may commit but not create."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requested_files = set()
        self.is_private = None  # None until the repository exists.
        self.rejects_commits = False

    @property
    def commit(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def get_environment(self, directory):
        """Return the variables that point a process at this server, with its own caches."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": "full",
            "HF_HOME": str(directory / "hf"),
            "HF_HUB_CACHE": str(directory / "hf" / "hub"),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_OFFLINE": "0",
        }


@contextmanager
def serve_hub():
    with HubServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        token = str(self.headers["Authorization"]).removeprefix("Bearer ")
        is_creation = self.path.endswith("repos/create")
        if token != "full" and (token != "write-only" or is_creation):
            return self._respond({"error": "no permission"}, 403)
        if is_creation:
            return self._create_repository(json.loads(body))
        if "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            files = [{"path": file["path"], **mode} for file in json.loads(body)["files"]]
            return self._respond({"files": files})
        if "/commit/" in self.path:
            return self._apply_commit(map(json.loads, body.splitlines()))
        return self._respond({})

    def do_PUT(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.is_private = _is_private(request)
        self._respond({})

    def do_GET(self):
        hub = self.server
        path = self.path.partition("?")[0]
        if hub.is_private is None or REPO_ID not in path:
            return self._respond({"error": "not found"}, 404, X_Error_Code="RepoNotFound")
        if "/resolve/" in path:
            return self._send_file(path.split("/", 5)[5])
        if "/tree/" in path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": _hash_blob(data)}
                for name, data in hub.files.items()
            ]
            return self._respond(entries)
        if "/revision/" in path and not path.endswith(("/main", hub.commit)):
            return self._respond({"error": "not found"}, 404, X_Error_Code="RevisionNotFound")
        siblings = [{"rfilename": name} for name in hub.files]
        info = {"id": REPO_ID, "sha": hub.commit, "private": hub.is_private, "siblings": siblings}
        return self._respond(info)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass

    def _create_repository(self, request):
        if self.server.is_private is not None:
            return self._respond({"error": "exists"}, 409)
        self.server.is_private = _is_private(request)
        return self._respond({"url": f"{self.server.url}/{REPO_ID}"})

    def _apply_commit(self, operations):
        hub = self.server
        if hub.rejects_commits:
            return self._respond({"error": "storage quota exceeded"}, 400)
        for operation in operations:
            value = operation["value"]
            if operation["key"] == "file":
                hub.files[value["path"]] = base64.b64decode(value["content"])
            elif operation["key"] == "deletedFile":
                del hub.files[value["path"]]
        url = f"{hub.url}/{REPO_ID}/commit/{hub.commit}"
        return self._respond({"commitUrl": url, "commitOid": hub.commit})

    def _send_file(self, name):
        hub = self.server
        if name not in hub.files:
            return self._respond({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=hub.commit)
        hub.requested_files.add(name)
        data = hub.files[name]
        return self._respond(data, ETag=_hash_blob(data), X_Repo_Commit=hub.commit)

    def _respond(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(key.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)


def _is_private(request):
    return request.get("private", request.get("visibility") == "private")


def _hash_blob(data):
    return hashlib.sha1(data).hexdigest()
