# Approvals, cancellation and resuming.
cases:
  - name: a run waits for an approval without limit
    flow: &asks {name: f, steps: [{id: ok, approval: {message: Ship it?}}]}
    expect: {status: waiting, steps: {ok: waiting}}

  - name: an approval says who gave it
    flow: *asks
    events: [{at: 20d, approve: ok, by: Ada, comment: fine}]
    expect: {status: success, output: {by: Ada, comment: fine}, elapsed: 20d}

  - name: an approval's timeout can take an error path
    flow: {name: f, steps: [{id: ok, approval: {message: m, timeout: 2d}, on_error: [{id: a, transform: "${{ error.code }}"}]}]}
    expect: {output: approval_timeout, elapsed: 2d}

  - name: the time of an approval that was answered does not count as elapsed
    flow: {name: f, steps: [{id: ok, approval: {message: m, timeout: 2d}}, {id: again, approval: {message: m}}]}
    events: [{at: 1h, approve: ok}]
    expect: {status: waiting, elapsed: 1h}

  - name: nothing retries a rejection
    flow:
      name: f
      on_error: {retry_if: "true", steps: [{id: note, transform: 1}]}
      steps: [{id: s, retry: {delay: 1s}, scope: [{id: ok, approval: {message: m}}]}]
    events: [{at: 1h, reject: ok, by: Ada, comment: too soon}]
    expect: {status: failed, error: {code: approval_rejected, message: "rejected by Ada: too soon"}, calls: {s: 1, note: 1}}

  - name: a resume asks again after a rejection
    flow: *asks
    events: [{at: 1h, reject: ok}, {at: 2h, resume: true}, {at: 3h, approve: ok}]
    expect: {status: success, elapsed: 3h}

  - name: approvals in the iterations of a subflow are answered by path, in any order
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2], mode: parallel, steps: [{id: call, flow: child}]}}]}
    subflows: [{name: child, output: "${{ nodes.ok.output.by }}", steps: [{id: ok, approval: {message: m}}]}]
    events: [{at: 1h, approve: "call[1]/ok", by: Bo}, {at: 2h, approve: "call[0]/ok", by: Ada}]
    expect: {output: [Ada, Bo]}

  - name: no setting and no handler sees a cancellation
    flow:
      name: f
      on_error: [{id: note, transform: 1}]
      steps: [{id: s, retry: {delay: 1s}, on_error: [{id: b, transform: 1}], scope: [{id: a, http: &get {url: "http://127.0.0.1/"}, continue_on_error: true}]}]
    mocks: {a: &slow {output: 1, takes: 10m}}
    events: [{at: 9s, cancel: true}]
    expect: {status: cancelled, error: null, elapsed: 9s, calls: {a: 1}, steps: {a: cancelled, s: cancelled, b: not_run, note: not_run}}

  - name: cancellation reaches waits, retry waits, approvals and subflows
    flow:
      name: f
      steps: [{id: p, parallel: {w: [{id: a, http: *get}], x: [{id: ok, approval: {message: m}}], y: [{id: call, flow: child}], z: [{id: b, transform: 1, wait_after: 60s}]}}]
    subflows: [{name: child, steps: [{id: c, http: *get}]}]
    mocks: {a: {error: {retryable: true}}, c: *slow}
    events: [{at: 9s, cancel: true}]
    expect: {status: cancelled, elapsed: 9s, calls: {a: 1}, steps: {a: cancelled, ok: cancelled, call/c: cancelled, b: success}}

  - name: a request that a cancellation cuts short stays to be reconciled
    flow: &pays {name: f, steps: [{id: pay, http: &post {url: "http://127.0.0.1/", method: POST}}]}
    mocks: {pay: *slow}
    events: [{at: 9s, cancel: true}]
    expect: {status: cancelled, steps: {pay: outcome_unknown}}

  - name: and deciding it does not revive the run
    flow: *pays
    mocks: {pay: *slow}
    events: [{at: 9s, cancel: true}, {at: 1h, reconcile: pay, as: succeeded}]
    expect: {status: cancelled, elapsed: 9s, steps: {pay: success}}

  - name: a run can be cancelled while its handler waits
    flow: {name: f, steps: [{id: no, fail: {code: broken, message: m}}], on_error: {retry_if: "true", steps: [{id: note, transform: 1, wait_after: 1d}]}}
    events: [{at: 1h, cancel: true}]
    expect: {status: cancelled, elapsed: 1h}

  - name: a resume gives the failed step all of its retries again
    flow: {name: f, steps: [{id: pay, http: *post}, {id: a, http: *get}]}
    mocks: {pay: {output: 1}, a: {error: {retryable: true}}}
    events: [{at: 1h, resume: true}]
    expect: {error: {attempt: 6}, calls: {pay: 1, a: 6}, elapsed: 1h90s}

  - name: a resume runs only the iterations that failed or had not begun
    flow: {name: f, steps: [{id: each, loop: {items: [0, 1, 2, 3, 4], mode: parallel, at_once: 2, steps: [{id: pay, http: *post}]}}]}
    mocks: {pay: {output: "${{ item }}"}, "pay[2]": &flaky [{error: {}}, {output: again}]}
    events: [{at: 1h, resume: true}]
    expect: {output: [0, 1, again, 3, 4], calls: {pay: 6}}

  - name: a resume goes on inside a scope and a subflow, with the variables as they were
    flow:
      name: f
      steps: [{id: s, scope: [{id: pay, http: *post, set: {x: 7}}, {id: call, flow: child}, {id: b, transform: "${{ [vars.x, nodes.call.output] }}"}]}]
    subflows: [{name: child, steps: [{id: ship, http: *post}, {id: tell, http: *post}]}]
    mocks: {pay: {output: 1}, ship: {output: 1}, tell: *flaky}
    events: [{at: 1h, resume: true}]
    expect: {output: [7, again], calls: {pay: 1, ship: 1, tell: 2}}

  - name: a resume goes on with the last try of a scope
    flow: {name: f, steps: [{id: s, retry: {extra_attempts: 1, delay: 1s}, scope: [{id: a, http: *get}, {id: b, http: *get}]}]}
    mocks: {a: {output: 1}, b: [{error: {}}, {error: {}}, {output: 1}]}
    events: [{at: 1h, resume: true}]
    expect: {status: success, calls: {a: 2, b: 3}}

  - name: a resume goes on with the branches that a failure stopped
    flow: {name: f, steps: [{id: p, parallel: {x: [{id: a, http: *post}], y: [{id: pay, http: *post}, {id: b, transform: 2}]}}]}
    mocks: {a: *flaky, pay: {output: 1, takes: 9s}}
    events: [{at: 1h, resume: true}]
    expect: {output: {x: again, y: 2}, calls: {pay: 1}}

  - name: a resume goes on inside an error path
    flow: {name: f, steps: [{id: pay, http: *post, on_error: [{id: tell, http: *post}]}]}
    mocks: {pay: *flaky, tell: *flaky}
    events: [{at: 1h, resume: true}]
    expect: {status: success, output: again, calls: {pay: 1, tell: 2}}

  - name: a resume leaves a continued failure as it is
    flow: {name: f, steps: [{id: pay, http: *post, continue_on_error: true}, {id: tell, http: *post}]}
    mocks: {pay: *flaky, tell: *flaky}
    events: [{at: 1h, resume: true}]
    expect: {status: completed_with_errors, calls: {pay: 1}}

  - name: a resume starts the limits afresh
    flow: {name: f, timeout: 10s, steps: [{id: a, http: *get, total_timeout: 20s}]}
    mocks: {a: [*slow, {output: 2, takes: 9s}]}
    events: [{at: 1h, resume: true}]
    expect: {output: 2}
