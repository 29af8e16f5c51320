"""The page's addresses, and who may use them."""

import ipaddress
import secrets
from collections.abc import Generator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast, get_args
from urllib.parse import unquote, urlsplit

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.utils import secure_filename

from pcanode.errors import UserError
from pcanode.health import Reason
from pcanode.monitor.acks import acknowledge
from pcanode.monitor.export import Export
from pcanode.monitor.receiver.summary import Summary
from pcanode.monitor.store import Store, open_store
from pcanode.monitor.web import series
from pcanode.monitor.web.desk import Desk
from pcanode.monitor.web.history import History
from pcanode.monitor.web.states import Json
from pcanode.tables import format_csv

_MOST_TRENDS = 100
_MOST_ENTRIES = 5000
_END_OF_TIME = 1e11
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Access(NamedTuple):
    names: set[str]  # that it answers to, beside any IP address
    token: str  # that a change needs, if any

    def check(self) -> None:
        if not self._is_own_name(request.headers.get("Host", "")):
            abort(403, "Use the address that pcanode monitor printed")
        if request.method in ("GET", "HEAD"):
            return
        # Another site may send JSON only after asking, and nothing here answers with a yes.
        is_own = request.headers.get("Origin") in (None, request.host_url.rstrip("/"))
        if not (request.is_json and (is_own or self.token)):
            abort(403, "Only the page itself may change anything")
        given = unquote(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if self.token and not secrets.compare_digest(given.encode(), self.token.encode()):
            abort(401, "That is not the token that pcanode monitor printed")

    def _is_own_name(self, header: str) -> bool:
        """A site that points its own name at this computer must not pass for the page."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            return name in self.names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def create_app(desk: Desk, database: Path, access: Access) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = 1 << 16
    app.before_request(access.check)
    app.after_request(_with_headers)
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(UserError, lambda e: ({"error": str(e)}, 409))

    def named() -> Summary:
        return desk.summary(request.args.get("name", "")) or abort(404, "There is no such node")

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/fleet")
    def fleet() -> Json:
        return desk.fleet()

    @app.get("/api/trends")
    def trends() -> list[tuple[str, list[float | None]]]:
        wanted = map(desk.summary, request.args.getlist("node")[:_MOST_TRENDS])
        with open_store(database) as store:
            return [*series.trends(store, [*filter(None, wanted)]).items()]

    @app.get("/api/node")
    def node() -> Json:
        summary, asked = named(), series.Asked(*map(_time, ("from", "to", "span")))
        with open_store(database) as store:
            history = History(store, summary.name)
            return series.view(store, summary, history, asked, request.args.get("sensor"))

    @app.get("/api/history")
    def history() -> Json:
        count = min(max(request.args.get("count", 0, int), 0), _MOST_ENTRIES)
        kind, sensor = request.args.get("kind", ""), request.args.get("of")
        with open_store(database) as store:
            return History(store, named().name).entries(count, kind, sensor)

    @app.get("/api/readings.csv")
    def readings() -> Response:
        name, start, end = named().name, _time("from") or 0, _time("to") or _END_OF_TIME

        def pieces() -> Generator[bytes]:
            with open_store(database) as store:
                for number, piece in enumerate(
                    Export(store, name, start, end).readings(flags=True)
                ):
                    yield format_csv(piece, include_header=not number)

        text = pieces()
        first = next(text, None) or abort(404, "No readings are stored for that time")
        response = Response(chain([first], text), mimetype="text/csv")
        response.call_on_close(text.close)
        response.headers.set(
            "Content-Disposition", "attachment", filename=f"{secure_filename(name) or 'node'}.csv"
        )
        return response

    @app.post("/api/acks")
    def ack() -> Json:
        summary, (sensor, reason, note) = named(), _texts("sensor", "reason", "note")
        if reason not in get_args(Reason):
            abort(400, "The reason must be seen, replaced or real")
        if not summary.judged:
            raise UserError(f"{summary.name} is still being judged; try again when that is done")
        words = (summary.name, sensor, cast(Reason, reason), note, desk.now())
        return {"lines": desk.change(lambda store: acknowledge(store, *words))}

    @app.post("/api/accept")
    def accept() -> Json:
        name = named().name

        def change(store: Store) -> list[str]:
            if not store.refits.accept(name):
                raise UserError(f"no model is on offer for {name} any more")
            return [f"Accepted. {name} gets the model as soon as it can be reached."]

        return {"lines": desk.change(change)}

    return app


def _texts(*names: str) -> list[str]:
    """From the request's JSON."""
    body = request.json
    if not (isinstance(body, dict) and all(isinstance(body.get(name), str) for name in names)):
        abort(400, f"Give an object with the texts {', '.join(names)}")
    return [body[name] for name in names]


def _time(name: str) -> float | None:
    """Seconds, from the query."""
    value = request.args.get(name, type=float)
    return value if value is not None and 0 <= value <= _END_OF_TIME else None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
