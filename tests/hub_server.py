"""As much of the Hub as `huggingface_hub` needs to push and download a model, on the loopback interface."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN, READ_TOKEN = "hf_test", "may-only-read"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos = f"http://127.0.0.1:{self.server_port}", {}
        self.private = {}

    def revision(self, repo):
        return hashlib.sha1(repr(self.repos[repo]).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        if path == "/api/validate-yaml":
            return self.answer({})
        if self.headers["Authorization"] == f"Bearer {READ_TOKEN}":
            return self.answer({"error": f"The token {READ_TOKEN} may not write"}, 403)
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request.get('organization') or 'user'}/{request['name']}"
            self.server.repos.setdefault(repo, {})
            self.server.private.setdefault(repo, bool(request.get("private")) or request.get("visibility") == "private")
            return self.answer({"url": f"{self.server.url}/{repo}"})
        repo, action = re.match(r"/api/models/([^/]+/[^/]+)/(\w+)", path).groups()
        if action == "preupload":
            plan = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [{"path": file["path"], **plan} for file in json.loads(body)["files"]]})
        if repo.endswith("/full"):
            return self.answer({"error": "No storage left"}, 403)
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                self.server.repos[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.server.repos[repo][line["value"]["path"]]
        revision = self.server.revision(repo)
        return self.answer({"commitUrl": f"{self.server.url}/{repo}/commit/{revision}", "commitOid": revision})

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        match = re.match(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", path)
        if not match or match[1] not in self.server.repos:
            return self.answer({}, 404, {"X-Error-Code": "RepoNotFound"})
        repo, action, name = match.groups()
        files, revision = self.server.repos[repo], self.server.revision(repo)
        if action == "resolve" and name in files:
            headers = {"X-Repo-Commit": revision, "ETag": f'"{hashlib.sha1(files[name]).hexdigest()}"'}
            return self.answer(files[name], 200, headers)
        if action == "tree" and not name:
            return self.answer([{"type": "file", "path": key, "size": len(files[key]), "oid": "0"} for key in files])
        if action in (None, "revision"):
            private = self.server.private[repo]
            return self.answer(
                {"id": repo, "sha": revision, "private": private, "siblings": [{"rfilename": key} for key in files]}
            )
        return self.answer({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": revision})

    do_HEAD = do_GET

    def answer(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
