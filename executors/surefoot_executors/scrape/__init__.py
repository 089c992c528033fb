"""The `scrape` step: fetches a page, and extracts data with CSS selectors or a language model."""

import asyncio
from collections.abc import Callable
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from surefoot_executors.http.client import fetch
from surefoot_executors.http.connections import close_sessions
from surefoot_executors.http.messages import Charset, Headers, Request, header_values
from surefoot_executors.http.urls import parse_url
from surefoot_executors.kit import Attempt, Kind
from surefoot_executors.scrape.model import Model, Question
from surefoot_executors.scrape.page import Markup, Page
from surefoot_executors.scrape.selectors import Selection

T = TypeVar("T")

BY_SELECTORS = {"fields", "each", "allow_empty"}
BY_MODEL = {"prompt", "answer_schema", "model", "max_chars"}


class ScrapeConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str
    base_url: str | None = None
    headers: Headers = Field(default_factory=dict)
    read_as: Markup | None = None
    charset: Charset | None = None
    fields: dict[str, str] = Field(default_factory=dict)
    each: str | None = None
    allow_empty: bool = False
    prompt: str = ""
    answer_schema: dict[str, Any] = Field(default_factory=dict, alias="schema")
    model: Model | None = None
    max_chars: int = Field(100_000, gt=0)

    @model_validator(mode="after")
    def _extracts_in_one_way(self) -> Self:
        given = self.model_fields_set
        by_selectors = self.fields and not given & BY_MODEL
        by_model = self.prompt and self.model and "answer_schema" in given
        if not (by_selectors or (by_model and not given & BY_SELECTORS)):
            raise ValueError(
                "give either fields (with each and allow_empty), "
                "or prompt, schema and model (with max_chars)"
            )
        return self


async def run(config: ScrapeConfig, attempt: Attempt) -> Any:
    attempt.effect = "none"
    if config.model:
        question = Question(config.prompt, config.answer_schema, config.model, config.max_chars)
        return await question.ask(await _read_page(config, attempt, lambda page: page), attempt)
    selection = Selection(config.fields, config.each, config.allow_empty)
    return await _read_page(config, attempt, selection.extract)


async def _read_page(config: ScrapeConfig, attempt: Attempt, read: Callable[[Page], T]) -> T:
    url = parse_url(config.url, code="scrape_failed", base=config.base_url)
    request = Request("GET", url, header_values(config.headers))
    response = await fetch(request, attempt, code="scrape_failed")
    return await asyncio.to_thread(lambda: read(Page(response, config.read_as, config.charset)))


KIND = Kind("scrape", run, config=ScrapeConfig, idempotent=True, risk="none", close=close_sessions)
