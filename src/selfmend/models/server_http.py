"""Requests to a server: bounded concurrency, back-off, and errors that hold no credentials."""

import asyncio
import base64
import json
import os
import random
import re
import ssl
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2
import openai

from selfmend.errors import SelfmendError, UnanswerableError
from selfmend.models.server_transport import DirectTransport, is_direct
from selfmend.retry_after import retry_after

Json = dict[str, Any]
T = TypeVar("T")

ATTEMPTS = 10
FEW_ATTEMPTS = (
    3  # for a time-out, which is slow, and for a URL that has never answered, which is likely wrong
)
FIRST_WAIT, LONGEST_WAIT, LONGEST_RETRY_AFTER = 0.25, 8.0, 300.0

TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|(?:prompt|input)(?: \(\d+ tokens\))? is too long"
    r"|maximum (?:model|allowed|prompt) length"  # vLLM, SGLang and xAI
    r"|`max_new_tokens` must be <="  # TGI and Together
    r"|maximum number of tokens allowed"  # Gemini
    r"|reduce the length of the messages",  # Groq
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r'"code": *"(?:content_filter|content_policy_violation)"'  # Azure and OpenAI
    r"|prompt was flagged"  # OpenAI's reasoning models
    r'|"flagged_input"'  # OpenRouter, with a 403
)
_QUOTA = re.compile(r"insufficient.(quota|credit|balance)|current quota|billing_|spend\w*.(cap|limit)", re.I)
_RETRY_DELAY = re.compile(r'"retryDelay": *"(\d+(?:\.\d+)?)s"')  # Gemini puts it in the body
_TEMPLATE_ERROR = re.compile(r"system role|roles must alternate|jinja", re.I)  # llama.cpp gives these a 500


class RejectedError(SelfmendError):
    """The server will not take this request, however often it is sent."""

    def __init__(self, message: str, status: int, detail: str) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail


class TransientError(Exception):
    """A failure that another attempt may not meet."""

    def __init__(
        self,
        cause: str,
        fix: str = "Check the server's log, or lower --concurrency.",
        *,
        wait: float | None = None,
        attempts: int = ATTEMPTS,
    ) -> None:
        self.cause, self.fix, self.wait, self.attempts = cause, fix, wait, attempts


class Connection:
    def __init__(self, base_url: str, concurrency: int, timeout: float) -> None:
        try:
            parts = urlsplit(base_url.strip())
            valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise SelfmendError("--base-url must be an http or https URL, such as http://localhost:8000/v1.")
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SelfmendError("OPENAI_API_KEY has a character that cannot be sent. Copy the key again.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._query = dict(parse_qsl(parts.query))
        self._headers: dict[str, str] = {}
        secrets = [self._key, *self._query.values()]
        if parts.username or parts.password:
            login = [unquote(parts.username or ""), unquote(parts.password or "")]
            basic = base64.b64encode(":".join(login).encode()).decode()
            self._headers["Authorization"] = f"Basic {basic}"
            secrets += [*login, basic]
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        self._timeout = timeout
        self._slots = asyncio.Semaphore(concurrency)
        # A client for each slot, since a shared pool polls every idle socket on each request.
        self._idle: list[openai.AsyncOpenAI] = []
        self._tls: ssl.SSLContext | None = None
        self._answered = False

    async def post(self, path: str, body: Json, read: Callable[[Json], T]) -> T:
        """What `read` makes of the response. It raises TransientError to ask for another attempt."""
        content = json.dumps(body).encode()
        async with self._slots:  # held while waiting too, so that an overloaded server gets less work
            client = self._idle.pop() if self._idle else self._new_client()
            try:
                failures: list[TransientError] = []
                while True:
                    try:
                        return read(await self._attempt(client, path, content))
                    except TransientError as failure:
                        failures.append(failure)
                    await asyncio.sleep(self._wait_after(failures))
            finally:
                self._idle.append(client)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    def _new_client(self) -> openai.AsyncOpenAI:
        if is_direct(self.url):
            http = openai.DefaultAsyncHttpxClient(transport=DirectTransport(self.url))
        else:
            self._tls = (
                self._tls or httpx2.create_ssl_context()
            )  # loading certificates is slow, so it is shared
            http = openai.DefaultAsyncHttpxClient(verify=self._tls)
        return openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=self.url,
            default_headers=self._headers,
            default_query=self._query,
            max_retries=0,
            timeout=openai.Timeout(None, connect=5),  # one deadline covers the rest, however slowly it drips
            http_client=http,
        )

    async def _attempt(self, client: openai.AsyncOpenAI, path: str, content: bytes) -> Json:
        patience = ATTEMPTS if self._answered else FEW_ATTEMPTS
        try:
            async with asyncio.timeout(self._timeout):
                raw = await client.post(self.url + path, cast_to=bytes, content=content)
        except TimeoutError:
            cause = f"gave no reply in {self._timeout:g} s"
            fix = "Lower --concurrency or --max-tokens, or raise --timeout."
            raise TransientError(cause, fix, attempts=FEW_ATTEMPTS) from None
        except openai.APIConnectionError as error:
            cause = f"could not be reached ({self._redact(str(error.__cause__ or error))})"
            raise TransientError(
                cause, "Check --base-url and that it is running.", attempts=patience
            ) from None
        except openai.APIStatusError as error:
            raise self._failure(error.status_code, error.response.text, error.response.headers) from None
        try:
            payload = json.loads(raw)
        except ValueError:
            payload = None
        if not isinstance(payload, dict):
            fix = "Check --base-url, which usually ends in /v1."
            raise TransientError("did not answer with a JSON object", fix, attempts=patience)
        if problem := _error_inside(payload):
            raise self._failure(_status_of(problem), json.dumps(problem), {})
        self._answered = True
        return payload

    def _failure(self, status: int, text: str, headers: Mapping[str, str]) -> Exception:
        if status in (400, 403) and _FILTERED.search(text):
            return UnanswerableError("The server's content filter refused a prompt.")
        if status in (401, 403):  # the body is left out: it often quotes the key, whole or in part
            fix = "Check OPENAI_API_KEY and its access to this model" if self._key else "Set OPENAI_API_KEY"
            return SelfmendError(f"The server at {self.url} refused access (HTTP {status}). {fix}.")
        detail = self._redact(text)
        cause = f"answered {status}: {' '.join(detail.split())[:300]}"
        if status == 402 or (status == 429 and _is_spent(text)):
            return SelfmendError(f"The server at {self.url} {cause}\nAdd credit or quota, then run again.")
        if status in (408, 429) or (status >= 500 and status != 501 and not _TEMPLATE_ERROR.search(text)):
            if status == 500 and not self._answered:  # how transformers serve reports an unknown model
                fix = "Check the model's name and the server's log."
                return TransientError(cause, fix, wait=retry_after(headers), attempts=2 * FEW_ATTEMPTS)
            delay = _RETRY_DELAY.search(text)
            return TransientError(cause, wait=float(delay[1]) if delay else retry_after(headers))
        if status in (400, 413, 422) and TOO_LONG.search(text):
            return UnanswerableError(
                f"The server at {self.url} {cause} "
                "Serve a longer context, or start a run with lower --max-tokens."
            )
        fix = "Check the model's name, and that the prompt and --max-tokens fit its context."
        if status in (404, 405):
            fix = "Check the model's name and --base-url, which usually ends in /v1."
        return RejectedError(f"The server at {self.url} {cause}\n{fix}", status, detail)

    def _wait_after(self, failures: list[TransientError]) -> float:
        last = failures[-1]
        if sum(failure.attempts <= last.attempts for failure in failures) >= last.attempts:
            raise SelfmendError(
                f"After {len(failures)} attempts, the server at {self.url} {last.cause}.\n{last.fix}"
            )
        if last.wait is None:
            return min(FIRST_WAIT * 2.0 ** (len(failures) - 1), LONGEST_WAIT) * random.uniform(0.5, 1)
        if last.wait > LONGEST_RETRY_AFTER:
            raise SelfmendError(
                f"The server at {self.url} asks for a wait of {last.wait:.0f} s. Run again then."
            )
        return last.wait

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            for form in (secret, json.dumps(secret)[1:-1], secret.replace("/", "\\/")):
                # A short placeholder such as "x" also occurs inside ordinary words.
                pattern = re.escape(form) if len(form) >= 8 else rf"(?<!\w){re.escape(form)}(?!\w)"
                text = re.sub(pattern, "[hidden]", text)
        return text


def _is_spent(text: str) -> bool:
    """Gemini words a limit for the minute just as it does a quota that is used up."""
    return bool(_QUOTA.search(text)) and ("PerMinute" not in text or "PerDay" in text)


def _error_inside(payload: Json) -> object:
    if payload.get("object") == "error":
        return payload
    match payload:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]}:
            return error
    return None


def _status_of(problem: object) -> int:
    code = str(problem.get("code")) if isinstance(problem, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else 429 if _QUOTA.search(code) else 500
