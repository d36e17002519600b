"""Print protocol vectors from the Python Salt that runs this script.

It runs a master and a minion on loopback, in a scratch folder and with keys made
for the purpose. ../testdata/README.md describes the output.
"""

import contextlib
import getpass
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgpack
import salt.crypt
import salt.payload
import salt.utils.crypt
import salt.version
import zmq
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

Json = dict[str, Any]
BIN = Path(sys.executable).parent
TEXT = "größe 世界"
loads, dumps = salt.payload.loads, salt.payload.dumps
vectors: list[Json] = []


def add(kind: str, name: str, failure: str = "", **fields: Any) -> None:
    vectors.append({"kind": kind, "name": name, **({"failure": failure} if failure else {}), **fields})


def flip(data: bytes) -> bytes:
    return data[:-1] + bytes([data[-1] ^ 1])


class Key:
    def __init__(self, path: Path) -> None:
        key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
        plain = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        self.pem = key.private_bytes(pem, *plain).decode()
        self.pub = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
        self.install(path)
        private, public = salt.crypt.PrivateKey, salt.crypt.PublicKey
        self.private = getattr(private, "from_file", private)(f"{path}.pem")
        self.public = getattr(public, "from_file", public)(f"{path}.pub")

    def install(self, path: Path) -> None:
        write(path.with_suffix(".pem"), self.pem)
        write(path.with_suffix(".pub"), self.pub)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def refused(attempt: Callable[..., Any], *args: Any) -> str:
    """Return the failure class if Salt turns the input down."""
    try:
        return "" if attempt(*args) else "authentication"
    except Exception:  # Salt's libraries share no narrower class
        return "authentication"


def record_primitives(root: Path, keys: dict[str, Key]) -> None:
    minion, message = keys["minion"], TEXT.encode()
    for name in ("md5", "sha1", "sha256", "sha512"):
        finger = salt.utils.crypt.pem_finger(str(root / "minion.pub"), sum_type=name)
        add("fingerprint", name, algorithm=name, want=finger)
    for name, key in keys.items():
        sig = key.private.encrypt(b"salt")
        for case, data in {"whole": sig, "changed": flip(sig), "empty": b""}.items():
            failure = refused(lambda d: minion.public.decrypt(d) == b"salt", data)
            add("x931", f"by {name}, {case}", failure, message=b"salt", input=data)
    for digest in ("SHA1", "SHA224"):
        scheme, other = f"OAEP-{digest}", {"SHA1": "SHA224", "SHA224": "SHA1"}[digest]
        good = minion.public.encrypt(message, scheme)
        cases = {"whole": good, "changed": flip(good), "short": good[:100]}
        cases["other hash"] = minion.public.encrypt(message, f"OAEP-{other}")
        cases["other key"] = keys["stranger"].public.encrypt(message, scheme)
        for case, data in cases.items():
            failure = refused(minion.private.decrypt, data, scheme)
            add("oaep", f"{scheme}, {case}", failure, algorithm=scheme, message=message, input=data)
        scheme = f"PKCS1v15-{digest}"
        good = minion.private.sign(message, scheme)
        cases = {"whole": good, "changed": flip(good), "short": good[:100]}
        cases["other hash"] = minion.private.sign(message, f"PKCS1v15-{other}")
        cases["other key"] = keys["stranger"].private.sign(message, scheme)
        for case, data in cases.items():
            failure = refused(minion.public.verify, message, data, scheme)
            add("signature", f"{scheme}, {case}", failure, algorithm=scheme, message=message, input=data)
    secret = salt.crypt.Crypticle.generate_key_string()
    for size in (1, 15, 16, 17):
        plain = bytes(range(size))
        good = box(secret).encrypt(plain)
        for case, data in {"whole": good, "changed": flip(good), "no IV": good[16:], "short": good[:31]}.items():
            failure = refused(box(secret).decrypt, data)
            add("crypticle", f"{size} bytes, {case}", failure, secret=secret, message=plain, input=data)


def box(secret: str) -> Any:
    return salt.crypt.Crypticle({}, secret)


class Tap:
    """A relay to a port that keeps each connection's bytes, the client's first."""

    def __init__(self, target: int) -> None:
        self.target, self.listener = target, socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.streams: list[tuple[bytearray, bytearray]] = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            threading.Thread(target=self.relay, args=(self.listener.accept()[0],), daemon=True).start()

    def relay(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target)) as server:
            ends, kept = [client, server], (bytearray(), bytearray())
            self.streams.append(kept)
            while True:
                side = ends.index(select.select(ends, [], [])[0][0])
                if not (data := ends[side].recv(65536)):
                    return
                kept[side].extend(data)
                ends[1 - side].sendall(data)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as s:
        return int(s.getsockname()[1])


@contextlib.contextmanager
def daemon(role: str, root: Path, **settings: Any) -> Iterator[None]:
    settings |= {"root_dir": str(root), "pki_dir": str(root / f"pki-{role}"), "user": getpass.getuser()}
    write(root / role, json.dumps(settings | {"enable_fqdns_grains": False, "enable_gpu_grains": False}))
    with subprocess.Popen([BIN / f"salt-{role}", "-c", root], stdout=sys.stderr, start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def fleet(root: Path, keys: dict[str, Key], transport: str) -> Iterator[tuple[Tap, Tap]]:
    """Run a master and a minion until it answers, and yield taps of the two ports."""
    keys["master"].install(root / "pki-master/master")
    keys["minion"].install(root / "pki-minion/minion")
    for path in ("minions/web", "minions/db", "minions_rejected/spurned"):
        write(root / "pki-master" / path, keys["minion"].pub)
    write(root / "pillar/top.sls", "base: {'*': [site]}")
    write(root / "pillar/site.sls", f"greeting: {TEXT}")
    ret, pub = Tap(free_port()), Tap(free_port())
    master = {"interface": "127.0.0.1", "ret_port": ret.target, "publish_port": pub.target, "worker_threads": 2}
    master |= {"id": "master", "pillar_roots": {"base": [str(root / "pillar")]}, "file_roots": {"base": []}}
    minion = {"id": "web", "master": "127.0.0.1", "master_port": ret.port, "publish_port": pub.port}
    with daemon("master", root, transport=transport, **master):
        wait_until(lambda: listening(ret.target) and listening(pub.target))
        with daemon("minion", root, transport=transport, **minion):
            wait_until(lambda: bool(pub.streams) and run_job(root))
            yield ret, pub


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("a daemon has not come up")
        time.sleep(0.2)


def listening(port: int) -> bool:
    with socket.socket() as s:
        return s.connect_ex(("127.0.0.1", port)) == 0


def run_job(root: Path) -> bool:
    return subprocess.run([BIN / "salt", "-c", root, "web", "test.echo", TEXT], stdout=sys.stderr).returncode == 0


def zmtp_frames(stream: bytearray) -> Iterator[tuple[int, bytes, int]]:
    """Yield the flags, content and end of each frame after the greeting."""
    at = 64
    while at < len(stream):
        start = at + (9 if stream[at] & 2 else 2)
        flags, at = stream[at], start + int.from_bytes(stream[at + 1 : start], "big")
        yield flags, bytes(stream[start:at]), at


def payloads(stream: bytearray) -> list[bytes]:
    return [data for flags, data, _ in zmtp_frames(stream) if not flags & 5]  # neither a command nor followed by more


def record_handshakes(ret: Tap, pub: Tap) -> None:
    for tap, names in ((ret, ("REQ", "ROUTER")), (pub, ("SUB", "PUB"))):
        busiest = max(tap.streams, key=lambda s: len(s[1]))
        for name, stream in zip(names, busiest, strict=True):
            ends = [end for _, _, end in zmtp_frames(stream)]
            good = bytes(stream[: ends[name == "SUB"]])
            add("zmtp", name, input=good, want=name)
    add("zmtp", "no signature", "protocol", input=b"\0" + good[1:])
    add("zmtp", "version 2", "protocol", input=good[:10] + b"\1" + good[11:])
    add("zmtp", "CURVE", "protocol", input=good.replace(b"NULL\0", b"CURVE"))
    add("zmtp", "no READY", "protocol", input=good.replace(b"READY", b"HELLO"))
    add("zmtp", "huge frame", "too large", input=good[:64] + b"\2" + (1 << 40).to_bytes(8, "big"))
    add("zmtp", "cut short", "truncated", input=good[:-1])


def ask(port: int, payload: bytes) -> bytes:
    with zmq.Context() as context, context.socket(zmq.REQ) as s:
        s.rcvtimeo, s.linger = 30_000, 0
        s.connect(f"tcp://127.0.0.1:{port}")
        s.send(payload)
        return bytes(s.recv())


class Session:
    """The first sign-in that a tap saw succeed."""

    def __init__(self, exchanges: list[tuple[bytes, bytes]], minion: Key) -> None:
        self.request, self.reply = exchanges[0]
        self.answer = loads(loads(self.reply)["load"])
        self.shared, self.own = (minion.private.decrypt(self.answer[k]).decode() for k in ("aes", "session"))
        self.fields: Json = {"sign_in": {"nonce": self.answer["nonce"], "input": self.reply}}


def record_sign_ins(port: int, keys: dict[str, Key], session: Session) -> None:
    request = loads(session.request)
    cases: dict[str, tuple[Json, str]] = {
        "accepted": ({}, ""),
        "with a token": ({"token": keys["master"].public.encrypt(b"secret")}, ""),
        "SHA224": ({"enc_algo": "OAEP-SHA224", "sig_algo": "PKCS1v15-SHA224"}, ""),
        "new id": ({"id": "new"}, "pending"),
        "rejected id": ({"id": "spurned"}, "rejected"),
        "other key": ({"pub": keys["stranger"].pub}, "rejected"),
        "id with a path": ({"id": "../web"}, "rejected"),
    }
    for name, (changes, failure) in cases.items():
        load = request["load"] | changes
        payload = dumps(request | {"load": load}) if changes else session.request
        reply = ask(port, payload)
        add("sign-in request", name, failure, input=payload, reply=reply)
        add("sign-in reply", name, failure, input=reply, nonce=load["nonce"], algorithm=load["sig_algo"])
    for version in (2, 0):
        payload = dumps(request | {"version": version})
        reply = ask(port, payload)
        add("sign-in request", f"version {version}", "refused", input=payload, reply=reply)

    def signed(signer: str, answer: Json) -> bytes:
        data = dumps(answer)
        return bytes(dumps({"enc": "clear", "load": data, "sig": keys[signer].private.sign(data)}))

    answer, nonce, stranger = session.answer, session.answer["nonce"], keys["stranger"]
    for name, failure, reply in (
        ("full", "full", signed("master", {"ret": "full", "nonce": nonce})),
        ("other nonce", "nonce", signed("master", answer | {"nonce": "0" * 32})),
        ("other signer", "master key", signed("stranger", answer)),
        ("other master", "master key", signed("stranger", answer | {"pub_key": stranger.pub})),
        ("shared key not signed", "master key", signed("master", answer | {"sig": flip(answer["sig"])})),
        ("rejection by another", "master key", signed("stranger", {"ret": False, "nonce": nonce})),
    ):
        add("sign-in reply", name, failure, input=reply, nonce=nonce)


def record_requests(port: int, keys: dict[str, Key], session: Session, exchanges: list[tuple[bytes, bytes]]) -> None:
    own, seen = box(session.own), {}
    for request, reply in exchanges:
        if (envelope := loads(request))["enc"] == "aes":
            load = own.loads(envelope["load"])
            seen[load["cmd"]] = request, reply, load
    for cmd in ("_minion_event", "_return"):
        request, reply, load = seen[cmd]
        want = {k: v for k, v in load.items() if k not in ("nonce", "tok")}
        add("request", cmd, input=request, secret=session.own, want=want)
    envelope = loads(request)
    for name, changes in {
        "other tok": {"load": own.dumps(load | {"tok": keys["stranger"].private.encrypt(b"salt")})},
        "other id inside": {"load": own.dumps(load | {"id": "db"})},
        "unknown id": {"id": "nobody"},
        "changed": {"load": flip(envelope["load"])},
        "version 2": {"version": 2},
    }.items():
        payload = dumps(envelope | changes)
        add("request", name, "refused", input=payload, secret=session.own, reply=ask(port, payload))

    nonce = load["nonce"]
    add("reply", "to a return", input=reply, nonce=nonce, want=None, **session.fields)
    reply = ask(port, dumps(envelope | {"load": own.dumps(load | {"cmd": "_file_envs"})}))
    add("reply", "a list", input=reply, nonce=nonce, want=own.loads(loads(reply), nonce=nonce), **session.fields)
    add("reply", "other nonce", "nonce", input=reply, nonce="0" * 32, **session.fields)
    add("reply", "changed", "authentication", input=flip(reply), nonce=nonce, **session.fields)
    add("reply", "bad load", "authentication", input=dumps("bad load"), nonce=nonce, **session.fields)

    _, reply, load = seen["_pillar"]
    nonce, outer = load["nonce"], loads(reply)
    add("pillar reply", "whole", input=reply, nonce=nonce, want={"greeting": TEXT}, **session.fields)
    add("pillar reply", "other nonce", "nonce", input=reply, nonce="0" * 32, **session.fields)
    private = box(keys["minion"].private.decrypt(outer["key"]).decode())
    inner = private.loads(outer["pillar"])
    forged = private.dumps(inner | {"sig": keys["stranger"].private.sign(inner["data"])})
    for name, pillar in {"other signer": forged, "changed": flip(outer["pillar"])}.items():
        payload = dumps(outer | {"pillar": pillar})
        add("pillar reply", name, "authentication", input=payload, nonce=nonce, **session.fields)


def record_publishes(keys: dict[str, Key], session: Session, publishes: list[bytes]) -> None:
    echoes = [p for p in publishes if box(session.shared).loads(loads(p)["load"])["fun"] == "test.echo"]
    first, second = echoes[-2:]
    envelope = loads(second)
    job = box(session.shared).loads(envelope["load"])
    add("publish", "signed", before=[first], input=second, want=job, **session.fields)
    add("publish", "replayed", "dropped", before=[second], input=second, **session.fields)
    add("publish", "out of order", "dropped", before=[second], input=first, **session.fields)
    for name, failure, changed in (
        ("other signer", "dropped", envelope | {"sig": keys["stranger"].private.sign(envelope["load"])}),
        ("not signed", "dropped", {"enc": "aes", "load": envelope["load"]}),
        ("not encrypted", "dropped", {"enc": "clear", "load": job}),
        ("changed", "authentication", envelope | {"load": flip(envelope["load"])}),
    ):
        add("publish", name, failure, input=dumps(changed), **session.fields)


def record_event(root: Path) -> None:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.connect(str(root / "var/run/salt/master/master_event_pub.ipc"))
        run_job(root)
        stream = listener.recv(1 << 20)
    framing, skip = ("bare", 0) if stream[0] == 0x82 else ("prefixed", 4)
    while True:
        unpacker = msgpack.Unpacker(raw=True)
        unpacker.feed(stream[skip:])
        tag, _, data = unpacker.unpack()[b"body"].partition(b"\n\n")
        frame, stream = stream[: skip + unpacker.tell()], stream[skip + unpacker.tell() :]
        add("event", f"{framing} {tag.decode()}", input=frame, want={"tag": tag.decode(), "data": loads(data)})
        if b"/ret/" in tag:
            break
    add("event", "cut short", "truncated", input=frame[:-1])
    add("event", "no end of tag", "malformed", input=frame.replace(b"\n\n", b"  "))
    add("event", "no body", "malformed", input=frame.replace(b"body", b"tail"))
    add("event", "huge length", "too large", input=b"\x7f\xff\xff\xff" + frame[skip:])
    add("event", "deep nesting", "too deep", input=b"\x81\xa4body" + b"\x91" * 300 + b"\xc0")


def tcp_bodies(stream: bytearray) -> list[bytes]:
    unpacker = msgpack.Unpacker(raw=True)
    unpacker.feed(stream)
    return [msgpack.packb(frame[b"body"], use_bin_type=False) for frame in unpacker]


def record_hello(keys: dict[str, Key], ret: Tap, pub: Tap) -> None:
    up, down = next(s for s in ret.streams if b"_auth" in s[0] and s[1])
    session = Session([(tcp_bodies(up)[0], tcp_bodies(down)[0])], keys["minion"])
    stream, shared = next(s[0] for s in pub.streams if s[0]), box(session.shared)
    add("hello", "whole", input=bytes(stream), secret=session.shared, want="web")
    body = loads(tcp_bodies(stream)[0])
    load = shared.loads(body["load"])
    for name, sealed in {
        "other tok": shared.dumps(load | {"tok": keys["stranger"].private.encrypt(b"salt")}),
        "unknown id": shared.dumps(load | {"id": "nobody"}),
        "changed": flip(body["load"]),
    }.items():
        add("hello", name, "refused", input=dumps({"head": {}, "body": body | {"load": sealed}}), secret=session.shared)


def main() -> None:
    os.environ["RES_OPTIONS"] = "attempts:0"  # ask no name server
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root = Path(folder)
        keys = {name: Key(root / name) for name in ("master", "minion", "stranger")}
        record_primitives(root, keys)
        with fleet(root / "z", keys, "zeromq") as (ret, pub):
            record_event(root / "z")
            record_handshakes(ret, pub)
            exchanges = [pair for up, down in ret.streams for pair in zip(payloads(up), payloads(down), strict=False)]
            exchanges.sort(key=lambda pair: loads(pair[0])["enc"] != "clear")
            session = Session(exchanges, keys["minion"])
            record_sign_ins(ret.target, keys, session)
            record_requests(ret.target, keys, session, exchanges)
            record_publishes(keys, session, [p for _, down in pub.streams for p in payloads(down)])
        with fleet(root / "t", keys, "tcp") as (ret, pub):
            record_hello(keys, ret, pub)
    pairs = {name: {"private": keys[name].pem, "public": keys[name].pub} for name in ("master", "minion")}
    document = {"salt": salt.version.__version__, "keys": pairs, "vectors": vectors}
    print(json.dumps(document, indent=1, ensure_ascii=False, default=bytes.hex))


if __name__ == "__main__":
    main()
