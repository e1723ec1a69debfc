"""Keep the passwords in stream addresses and pipelines out of all output."""

import itertools
import os
import re
from collections.abc import Iterable

HIDDEN = "***"
# Up to the last @, since a password may itself hold an @, a slash or a space. The scheme may be mistyped or absent.
_LOGIN = re.compile(r"(?:[a-z][\w+.-]+(?::/+|//)|^(?![a-z]:[\\/])(?=[^/\\]*:))(.*)@", re.IGNORECASE | re.DOTALL)
_SECRET_NAME = r"(?:pass|pw|psw|token|secret|key|auth|sig|credential)[\w-]*\s*=\s*"
_ADDRESS_FIELD = re.compile(_SECRET_NAME + r"([^&]*)", re.IGNORECASE)
# Cameras name the password's field in many ways, so of a query only what tells streams apart is shown.
_QUERY_FIELD = re.compile(r"[?&](?!(?:action|camera|channel|profile|stream|subtype)=)(?:\w+=)?([^&\s]*)", re.IGNORECASE)
_PIPELINE_FIELD = re.compile(_SECRET_NAME + r"""("(?:\\.|[^"])*"|'[^']*'|(?:\\ |\S)*)""", re.IGNORECASE)


def is_address(source: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+.-]+://", source, re.IGNORECASE))


def is_pipeline(source: str) -> bool:
    return bool(re.match(r"\s*\w+(\s.*)?!.*appsink|\s*\w+(\s.*)?\s!\s", source, re.DOTALL))


def without_secrets(source: str) -> str:
    """A source as it may be printed. A file's name is never changed."""
    if os.path.lexists(source) or not (":" in source or "//" in source or is_pipeline(source)):
        return source
    # The kinds may overlap, as where a field holds an @, so find all before hiding any.
    forms = _LOGIN, _QUERY_FIELD, _PIPELINE_FIELD if is_pipeline(source) else _ADDRESS_FIELD
    secret = {place for form in forms for found in form.finditer(source) for place in range(*found.span(1))}
    runs = itertools.groupby(enumerate(source), lambda item: item[0] in secret)
    return "".join(HIDDEN if hidden else "".join(letter for _, letter in run) for hidden, run in runs)


def scrubbed(message: str, arguments: Iterable[str]) -> str:
    """A message that may quote the command's arguments, as it may be printed."""
    for argument in sorted(arguments, key=len, reverse=True):
        if (safe := without_secrets(argument)) != argument:
            for form in (argument, repr(argument)[1:-1], os.path.normpath(argument)):
                message = message.replace(form, safe)
    return message
