"""A Sphinx extension that completes the reference, and warns of anything that it lacks.

The arguments that many functions share are described once, in the docstring of the package. This
repeats them under each function, so that every entry can be read alone.
"""

import inspect
import re

from sphinx.ext.napoleon import GoogleDocstring
from sphinx.util import logging

import fastmetrics
from fastmetrics._runtime.typing import Floats

logger = logging.getLogger(__name__)

PARAMETER = re.compile(r"^:param (\w+):.*\n(?: +.*\n)*", re.MULTILINE)
# Where the parameters go: before the result or, failing that, the example.
AFTER_PARAMETERS = re.compile(r"^:param |^:returns:|^>>> |\Z", re.MULTILINE)
SCORES = {
    float: "The score, as a float.",
    float | Floats: 'The score, as a float. With `multioutput="raw_values"`, an array of scores.',
}


def described_parameters(text):
    return {match[1]: match[0] for match in PARAMETER.finditer(text)}


def add_parameters(text, name, signature):
    shared = described_parameters(f"{GoogleDocstring(fastmetrics.__doc__)}\n")
    own = described_parameters(text)
    for parameter in own.keys() - signature.parameters.keys():
        logger.warning("%s describes %s, which is not one of its parameters.", name, parameter)
    fields = []
    for parameter in signature.parameters:
        if field := own.get(parameter) or shared.get(parameter):
            fields.append(field)
        elif parameter != "self":
            logger.warning("%s does not describe its parameter %s.", name, parameter)
    start = AFTER_PARAMETERS.search(text).start()
    return "\n".join([text[:start], "".join(fields), PARAMETER.sub("", text[start:])])


def add_result(text, name, signature):
    if ":returns:" in text or signature.return_annotation is None:
        return text
    if signature.return_annotation not in SCORES:
        logger.warning("%s does not say what it returns.", name)
        return text
    end = list(PARAMETER.finditer(text))[-1].end()
    return f"{text[:end]}:returns: {SCORES[signature.return_annotation]}\n{text[end:]}"


def link_public_names(text, parameters):
    def link(match):
        is_public = match[1].split(".")[0] in fastmetrics.__all__ and match[1] not in parameters
        return f":py:obj:`{match[1]} <fastmetrics.{match[1]}>`" if is_public else match[0]

    return re.sub(r"`([\w.]+)`", link, text)


def complete_docstring(app, what, name, member, options, lines):
    text = "\n".join([*lines, ""])
    if not text.strip():
        logger.warning("%s has no docstring.", name)
    parameters = {}
    # Users never construct a result, so its docstring lists attributes in place of arguments.
    if what in ("function", "method") or (what == "class" and ":ivar " not in text):
        signature = inspect.signature(member)
        parameters = signature.parameters
        text = add_parameters(text, name, signature)
        if what == "function":
            text = add_result(text, name, signature)
    lines[:] = link_public_names(text, parameters).split("\n")


def check_every_name_is_listed(app, environment):
    listed = environment.domains["py"].objects
    for name in fastmetrics.__all__:
        if f"fastmetrics.{name}" not in listed:
            logger.warning("fastmetrics.%s is missing from docs/reference.", name)


def setup(app):
    # The priority puts this after napoleon, which turns "Args:" sections into fields.
    app.connect("autodoc-process-docstring", complete_docstring, priority=600)
    app.connect("env-check-consistency", check_every_name_is_listed)
