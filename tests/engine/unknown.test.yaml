# Outcomes that nobody knows, and mail that only some received.
cases:
  - name: reconciled as succeeded, the step has that output and its settings apply
    flow: &charge
      name: f
      steps:
        - {id: pay, http: &post {url: "http://127.0.0.1/", method: POST}, retry: {delay: 1s}, set: {id: "${{ result }}"}}
        - {id: b, transform: "${{ vars.id }}"}
    mocks: {pay: &once [{lost: true}, {output: second}]}
    events: [{at: 1d, reconcile: pay, as: succeeded, output: first}]
    expect: {status: success, output: first, calls: {pay: 1}, elapsed: 1d}

  - name: reconciled as failed, its own retry does not run it again
    flow: *charge
    mocks: {pay: *once}
    events: [{at: 1d, reconcile: pay, as: failed}]
    expect: {status: failed, error: {code: reconciled_as_failed, stepId: pay}, calls: {pay: 1}}

  - name: reconciled as retry, it runs again at once without using up a retry
    flow: *charge
    mocks: {pay: [{lost: true}, {error: {}}, {error: {}}, {output: last}]}
    events: [{at: 1d, reconcile: pay, as: retry}]
    expect: {output: last, calls: {pay: 4}, elapsed: 1d3s}

  - name: a decision covers one attempt only
    flow: *charge
    mocks: {pay: {lost: true}}
    events: [{at: 1d, reconcile: pay, as: retry}]
    expect: {status: outcome_unknown, calls: {pay: 2}}

  - name: an error path waits for the decision
    flow: {name: f, steps: [{id: pay, http: *post, on_error: [{id: b, transform: "${{ error.code }}"}]}]}
    mocks: {pay: *once}
    events: [{at: 1d, reconcile: pay, as: failed}]
    expect: {status: success, output: reconciled_as_failed, elapsed: 1d}

  - name: a scope's timeout waits for the decision
    flow: {name: f, steps: [{id: s, timeout: 5s, scope: [{id: pay, http: *post}, {id: b, transform: 1}]}]}
    mocks: {pay: &slow {output: 1, takes: 1h}}
    events: [{at: 1d, reconcile: pay, as: succeeded}]
    expect: {error: {code: timeout, stepId: s}, elapsed: 1d, steps: {pay: success, b: not_run}}

  - name: total_timeout waits for the decision, and then allows no new attempt
    flow: {name: f, steps: [{id: pay, http: *post, total_timeout: 5s}]}
    mocks: {pay: *slow}
    events: [{at: 1d, reconcile: pay, as: retry}]
    expect: {error: {code: total_timeout}, elapsed: 1d, calls: {pay: 1}}

  - name: the flow's limit waits for the decision
    flow: {name: f, timeout: 5s, steps: [{id: pay, http: *post}]}
    mocks: {pay: *slow}
    expect: {status: outcome_unknown, elapsed: 5s}

  - name: a sibling's failure waits for the decision
    flow: {name: f, steps: [{id: p, parallel: {x: [{id: pay, http: *post}], y: [{id: no, fail: {code: broken, message: m}}]}}]}
    mocks: {pay: *once}
    events: [{at: 1d, reconcile: pay, as: succeeded}]
    expect: {error: {code: broken}, elapsed: 1d}

  - name: a sibling's stop_if waits for the decision
    flow: {name: f, steps: [{id: p, parallel: {x: [{id: pay, http: *post}], y: [{id: b, transform: 1, stop_if: "true"}]}}]}
    mocks: {pay: *once}
    events: [{at: 1d, reconcile: pay, as: failed}]
    expect: {error: {code: reconciled_as_failed}, elapsed: 1d}

  - name: stop_when waits for the decision on an iteration that it drops
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2], mode: parallel, stop_when: "true", steps: [{id: pay, http: *post}]}}]}
    mocks: {pay: {output: 1}, "pay[1]": *once}
    events: [{at: 1d, reconcile: "pay[1]", as: failed}]
    expect: {status: success, output: [1], elapsed: 1d}

  - name: once the outcome is known, a scope may retry a step that is safe to retry
    flow: {name: f, steps: [{id: s, retry: {delay: 1s}, scope: [{id: pay, http: *post, safe_to_retry: true}]}]}
    mocks: {pay: *once}
    events: [{at: 1d, reconcile: pay, as: failed}]
    expect: {output: second, calls: {s: 2}}

  - name: an unknown outcome that was continued keeps a scope from retrying a later failure
    flow:
      name: f
      steps: [{id: s, retry: {delay: 1s}, scope: [{id: call, flow: child, wait_after: 1h}, {id: no, fail: {code: broken, message: m}}]}]
    subflows:
      - name: child
        steps: [{id: each, loop: {items: [1, 2], steps: [{id: pay, http: *post, safe_to_retry: true, recovery: fail, continue_on_error: true, wait_after: 9s}]}}]
    mocks: {pay: {output: 1}, "call/pay[0]": *once}
    expect: {error: {code: broken}, calls: {s: 1, pay: 2}}

  - name: and keeps the handler from resuming
    flow:
      name: f
      on_error: {retry_if: "true", steps: [{id: note, transform: 1}]}
      steps: [{id: pay, http: *post, safe_to_retry: true, recovery: fail}]
    mocks: {pay: *once}
    expect: {error: {code: outcome_unknown}, calls: {pay: 1}}

  - name: a resume takes the output that was reconciled after the run had failed
    flow: &failing {name: f, steps: [{id: pay, http: *post, recovery: fail}]}
    mocks: {pay: *once}
    events: [{at: 1h, reconcile: pay, as: succeeded, output: first}, {at: 2h, resume: true}]
    expect: {status: success, output: first, calls: {pay: 1}}

  - name: a resume runs the step again if it was reconciled as failed
    flow: *failing
    mocks: {pay: *once}
    events: [{at: 1h, reconcile: pay, as: failed}, {at: 2h, resume: true}]
    expect: {status: success, output: second, calls: {pay: 2}}

  - name: after a resume, an outcome that was decided no longer holds back a retry
    flow:
      name: f
      steps: [{id: s, retry: {delay: 1s}, scope: [{id: pay, http: *post, safe_to_retry: true, recovery: fail}, {id: b, http: &get {url: "http://127.0.0.1/"}}]}]
    mocks: {pay: *once, b: [{error: {}}, {output: done}]}
    events: [{at: 1h, reconcile: pay, as: succeeded}, {at: 2h, resume: true}]
    expect: {status: success, output: done}

  - name: the actions of a subflow inherit the calling step's recovery
    flow: {name: f, steps: [{id: call, flow: child, recovery: fail}]}
    subflows: [{name: child, steps: [{id: pay, http: *post}]}]
    mocks: {pay: *once}
    expect: {status: failed, error: {code: outcome_unknown, stepId: pay}}

  - name: calling a subflow idempotent does not make its actions so
    flow: {name: f, steps: [{id: call, flow: child, idempotent: true, retry: {delay: 1s}}]}
    subflows: [{name: child, steps: [{id: pay, http: *post}]}]
    mocks: {pay: *once}
    expect: {status: outcome_unknown, calls: {pay: 1}}

  - name: an idempotent step that writes suspend is suspended
    flow: {name: f, steps: [{id: a, http: *get, recovery: suspend}]}
    mocks: {a: *once}
    expect: {status: outcome_unknown, calls: {a: 1}}

  - name: losses leave an idempotent step all of its retries
    flow: {name: f, steps: [{id: a, http: *get}]}
    mocks: {a: [{lost: true}, &down {error: {retryable: true}}, {lost: true}, *down, {lost: true}, {output: 1}]}
    expect: {status: success, calls: {a: 6}, elapsed: 90s}

  - name: the question comes a grace period later, and sees the step's inputs
    flow: &asking
      name: f
      steps:
        - id: pay
          http: *post
          with: {order: 7}
          recovery: {ask: {id: look, http: {url: "http://127.0.0.1/${{ order }}"}}, took_effect: result.paid}
    mocks: {pay: *once, look: {output: {paid: true}}}
    expect: {status: success, output: {paid: true}, elapsed: 5s, calls: {pay: 1}}

  - name: a step that never takes effect is run again three times, and then suspended
    flow: *asking
    mocks: {pay: {lost: true}, look: {output: {paid: false}}}
    expect: {status: outcome_unknown, calls: {pay: 4, look: 4}}

  - name: an answer that is neither true nor false suspends the step
    flow: *asking
    mocks: {pay: *once, look: {output: {paid: null}}}
    expect: {status: outcome_unknown, calls: {pay: 1, look: 1}}

  - name: a person who decides first ends a question that waits to be retried
    flow: *asking
    mocks: {pay: *once, look: *down}
    events: [{at: 10s, reconcile: pay, as: succeeded, output: first}]
    expect: {output: first, elapsed: 10s, calls: {look: 1}, steps: {look: cancelled}}

  - name: or one that is in flight
    flow: *asking
    mocks: {pay: *once, look: {output: {paid: false}, takes: 1m}}
    events: [{at: 10s, reconcile: pay, as: succeeded, output: first}]
    expect: {output: first, elapsed: 10s, calls: {pay: 1}, steps: {look: cancelled}}

  - name: steps wait for a key while the outcome of its holder is unknown
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2], mode: parallel, steps: [{id: pay, http: *post, cache: 7d}]}}]}
    mocks: {pay: *once}
    events: [{at: 1d, reconcile: "pay[0]", as: succeeded, output: first}]
    expect: {output: [first, first], calls: {pay: 1}}

  - name: a decision frees the key while its holder is in an error path
    flow:
      name: f
      steps:
        - id: each
          loop:
            items: [1, 2]
            mode: parallel
            steps: [{id: pay, http: *post, cache: 1h, recovery: fail, on_error: [{id: pause, transform: gave up, wait_after: 60s}]}]
    mocks: {"pay[0]": {lost: true}, pay: {output: paid}}
    events: [{at: 10s, reconcile: "pay[0]", as: failed}]
    expect: {status: success, output: [gave up, paid]}

  - name: mail that some refused is not retried, by its step or by a scope
    flow:
      name: f
      steps:
        - id: s
          retry: {delay: 1s}
          scope: [{id: mail, email: &mail {server: "smtp://127.0.0.1", from: a@example.com, to: b@example.com}, safe_to_retry: true, retry: {delay: 1s}}]
    mocks: {mail: &partly {error: {code: email_partly_refused}}}
    expect: {error: {code: email_partly_refused}, calls: {mail: 1}}

  - name: nor by a scope that sees another branch's failure
    flow:
      name: f
      steps: [{id: s, retry: {delay: 1s}, scope: [{id: p, parallel: {x: [{id: a, http: *get}], y: [{id: mail, email: *mail, safe_to_retry: true}]}}]}]
    mocks: {a: {error: {code: broken}}, mail: *partly}
    expect: {error: {code: broken}, calls: {mail: 1}}

  - name: nor by a handler that sees another branch's failure
    flow:
      name: f
      on_error: {retry_if: "true", steps: [{id: note, transform: 1}]}
      steps: [{id: p, parallel: {x: [{id: a, http: *get}], y: [{id: mail, email: *mail, retry: {delay: 1s}}]}}]
    mocks: {a: {error: {code: broken}}, mail: *partly}
    expect: {error: {code: broken}, calls: {mail: 1}}

  - name: it has to be reconciled even if another error took its place
    flow: {name: f, steps: [{id: mail, email: *mail, continue_on_error: error.details.a.b}, {id: b, transform: done}]}
    mocks: {mail: *partly}
    events: [{at: 1h, reconcile: mail, as: succeeded}, {at: 2h, resume: true}]
    expect: {output: done, calls: {mail: 1}}
