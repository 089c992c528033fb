"""The flows under test. Every run tries three side effects, besides undos, each with a `key`."""

from tests.chaos.counters import INSERT

EFFECTS_PER_RUN = 3
# So many runs in a row share the key of each limit and event.
GROUP = 40
RUNS_AT_ONCE, ATTEMPTS_AT_ONCE = 2, 3
RATE, PER = 5, 2

_GROUP = f"${{{{ Math.floor(inputs.n / {GROUP}) }}}}"
_RETRY = {"delay": "1s"}


def honest(counters):
    """The keys of each flow, by its name. `notice` is only ever called by another."""
    plain = {name: {"steps": steps} for name, steps in _plain(counters).items()}
    return plain | coordinated(counters)


def gives_up(number):
    """Whether that run of `undone` fails on purpose."""
    return number % 3 != 1


def coordinated(counters):
    """`promises` knows these by name."""
    post = _post(counters)
    sql = {"database": counters.database_url, "execute": INSERT}

    def undoable(id, **settings):
        undo = effect(f"un{id}", f"{id}-undo", http=post, retry=_RETRY, continue_on_error=False)
        return effect(id, undo=[undo], **settings)

    def three_at_once(**settings):
        each = effect("each", "each${{ item }}", retry=_RETRY, **settings)
        return [{"id": "all", "loop": {"items": [0, 1, 2], "at_once": 3, "steps": [each]}}]

    give_up = {"when": "inputs.n % 3 !== 1", "then": [{"id": "no", "fail": {"code": "on_purpose"}}]}
    taken = {"with": {"key": "${{ nodes.go.output.n }}-event"}}
    return {
        "undone": {
            "steps": [
                undoable("hold", http=post),
                undoable("row", sql=sql),
                {"id": "unless", "if": give_up},
            ],
            "finally": [effect("last", http=post, retry=_RETRY)],
        },
        "awaits": {
            "steps": [
                effect("before", http=post),
                {"id": "go", "wait_for": {"event": "go", "key": _GROUP}},
                effect("taken", http=post, retry=_RETRY) | taken,
                effect("after", http=post),
            ]
        },
        "in-turn": {
            "concurrency": {"key": _GROUP, "limit": RUNS_AT_ONCE},
            "labels": {"group": _GROUP},
            "steps": [effect(id, http=post) for id in "abc"],
        },
        "limited": {
            "steps": three_at_once(
                http=post | {"query": {"group": _GROUP}},
                concurrency={"key": _GROUP, "limit": ATTEMPTS_AT_ONCE},
            )
        },
        "paced": {
            "steps": three_at_once(http=post, rate_limit={"key": _GROUP, "max": RATE, "per": PER})
        },
    }


def _plain(counters):
    post = _post(counters)
    sql = {"database": counters.database_url, "execute": INSERT}
    mail = {"server": counters.smtp_url, "from": "a@example.com", "to": "b@example.com"}
    mail |= {"subject": "${{ key }}", "text": "Hello"}
    retry = _RETRY
    count = {"id": "count", "http": {"url": counters.count_url, "query": {"key": "${{ key }}"}}}
    ask = {"ask": count | {"retry": retry}, "took_effect": "${{ result.body > 0 }}"}
    each = effect("each", "each${{ item }}", http=post, retry=retry, timeout="30s")
    return {
        "notice": [effect("mail", email=mail, retry=retry)],
        "in-a-row": [
            effect("post", http=post),
            effect("sql", sql=sql),
            effect("mail", email=mail),
        ],
        "side-by-side": [
            {
                "id": "all",
                "parallel": {
                    "web": [effect("post", http=post, recovery=ask)],
                    "database": [effect("sql", sql=sql, retry=retry)],
                    "mail": [effect("mail", email=mail, timeout="30s")],
                },
            }
        ],
        "nested": [
            {"id": "both", "loop": {"items": [0, 1], "at_once": 2, "steps": [each]}},
            {"id": "call", "flow": "notice", "with": {"n": "${{ inputs.n }}"}},
        ],
    }


def wrongly_declared(counters):
    return posts(counters, idempotent=True)


def posts(counters, **settings):
    return {"posts": {"steps": [effect(id, http=_post(counters), **settings) for id in "abc"]}}


def _post(counters):
    return {"method": "POST", "url": counters.post_url, "json": {"key": "${{ key }}"}}


def effect(id, label=None, **settings):
    key = "${{ inputs.n }}-" + (label or id)
    return {"id": id, "with": {"key": key}, "continue_on_error": True, **settings}
