"""Adds the content security policy and its companions to every response."""

import secrets

from starlette.types import ASGIApp, Message, Receive, Scope, Send

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' data: blob:; "
    "font-src 'self'; connect-src 'self'; worker-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'"
)
FRAMEABLE = "/embed"
COMPANIONS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"same-origin")]


class SecurityHeaders:
    """Pages find the nonce, which the editor's styles need, in `request.state.csp_nonce`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        nonce = scope.setdefault("state", {})["csp_nonce"] = secrets.token_urlsafe(16)
        policy = POLICY.format(nonce=nonce) + ("" if scope["path"] == FRAMEABLE else "; frame-ancestors 'none'")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *COMPANIONS, (b"content-security-policy", policy.encode())]
            await send(message)

        await self._app(scope, receive, send_with_headers)
