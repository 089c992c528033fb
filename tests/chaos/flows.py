"""The flows under test. Every run tries three side effects, each with its own `key`."""

from tests.chaos.counters import INSERT

EFFECTS_PER_RUN = 3


def honest(counters):
    """Steps by flow name. `notice` is only ever called by another."""
    post = {"method": "POST", "url": counters.post_url, "json": {"key": "${{ key }}"}}
    sql = {"database": counters.database_url, "execute": INSERT}
    mail = {"server": counters.smtp_url, "from": "a@example.com", "to": "b@example.com"}
    mail |= {"subject": "${{ key }}", "text": "Hello"}
    retry = {"delay": "1s"}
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
    post = {"method": "POST", "url": counters.post_url, "json": {"key": "${{ key }}"}}
    return {"posts": [effect(id, http=post, **settings) for id in "abc"]}


def effect(id, label=None, **settings):
    key = "${{ inputs.n }}-" + (label or id)
    return {"id": id, "with": {"key": key}, "continue_on_error": True, **settings}
