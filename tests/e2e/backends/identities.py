"""Stands in for the token and key services of AWS and Azure. It answers only the documented requests.

    identities.py CERTIFICATE KEY

Once it listens, it writes its HTTP and HTTPS ports to the file `ports`.
"""

import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

VAULT = "https://vault.azure.net"
NEVER = 4102444800
ASSUMED = """<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>GOOD</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""


def azure(path, fields, headers, body):
    is_proved = fields.get("client_secret") == "s" or fields.get("client_assertion") == "oidc"
    if path == "/tenant/oauth2/v2.0/token" and is_proved and fields["scope"] == f"{VAULT}/.default":
        return {"access_token": "good", "token_type": "Bearer", "expires_in": 3600, "ext_expires_in": 3600}
    if path == "/identity" and headers["x-identity-header"] == "h" and fields["resource"] == VAULT:
        return {"access_token": "good", "token_type": "Bearer", "expires_on": str(NEVER), "resource": VAULT}
    if path in ("/keys/app/encrypt", "/keys/app/decrypt") and headers["authorization"] == "Bearer good":
        request = json.loads(body)
        return {"value": request["value"]} if request["alg"] == "RSA-OAEP-256" else None
    return None


def aws(path, fields, headers, body):
    signer = headers.get("authorization", "").partition("Credential=")[2].partition("/")[0]
    if path == "/federation/credentials" and headers["x-amz-sso_bearer_token"] == "session":
        keys = {
            "accessKeyId": "GOOD",
            "secretAccessKey": "s",
            "sessionToken": "t",
            "expiration": NEVER * 1000,
        }
        return {"roleCredentials": keys} if fields["role_name"] == "deploy" else None
    if path == "/container":
        expiry = "2100-01-01T00:00:00Z"
        return {"AccessKeyId": "GOOD", "SecretAccessKey": "s", "Token": "t", "Expiration": expiry}
    if fields.get("Action") == "AssumeRole" and signer == "PERSON":
        return ASSUMED
    if headers.get("x-amz-target", "").startswith("TrentService.") and signer == "GOOD":
        request = json.loads(body)
        return {"CiphertextBlob": request.get("Plaintext"), "Plaintext": request.get("CiphertextBlob")}
    return None


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        request = url.path, dict(parse_qsl(url.query) + parse_qsl(body)), self.headers, body
        answer = azure(*request) or aws(*request)
        data = (answer if isinstance(answer, str) else json.dumps(answer or {})).encode()
        self.send_response(200 if answer else 403)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = respond


plain, secure = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[1:])
secure.socket = tls.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever, daemon=True).start()
Path("ports.new").write_text(f"{plain.server_port} {secure.server_port}")
Path("ports.new").rename("ports")
plain.serve_forever()
