# Scopes, subflows, branches, error paths and the flow's handler.
cases:
  - name: a failed try's continued failures do not count toward the status
    flow: {name: f, steps: [{id: s, retry: {delay: 1s}, scope: [{id: a, http: &get {url: "http://127.0.0.1/"}, continue_on_error: true}, {id: b, http: *get}]}]}
    mocks: {a: &flaky [&broken {error: {code: broken}}, {output: 1}], b: *flaky}
    expect: {status: success, calls: {a: 2, b: 2}}

  - name: each try begins with the variables of the scope's entry, and the last try's are kept
    flow:
      name: f
      vars: {n: 0}
      steps:
        - {id: s, retry: {delay: 1m}, scope: [{id: a, transform: 1, set: {n: "${{ vars.n + 1 }}"}}, {id: b, http: *get}], wait_after: 1h}
        - {id: c, transform: "${{ [vars.n, nodes.b.output] }}"}
    mocks: {b: [*broken, *broken, {output: third}]}
    expect: {output: [1, third]}

  - name: a scope retries any error, even one that its step would not
    flow: {name: f, steps: [{id: s, retry: {delay: 1s}, scope: [{id: a, http: *get}, {id: b, transform: "${{ nodes.a.output.x.y }}"}]}]}
    mocks: {a: [{output: {}}, {output: {x: {y: 1}}}]}
    expect: {output: 1, calls: {s: 2}}

  - name: so does a subflow, whatever its steps are called
    flow: {name: f, steps: [{id: fetch, flow: child, retry: {delay: 1s}}]}
    subflows: [{name: child, steps: [{id: fetch, http: *get}]}]
    mocks: {fetch/fetch: [{error: {code: invalid_output}}, {output: 1}]}
    expect: {output: 1}

  - name: scopes and subflows have no default retry
    flow: {name: f, steps: [{id: s, scope: [{id: call, flow: child}]}]}
    subflows: [{name: child, steps: [{id: a, http: *get, retry: false}]}]
    mocks: {a: {error: {retryable: true}}}
    expect: {status: failed, calls: {s: 1, call: 1, a: 1}}

  - name: nested retries multiply
    flow: {name: f, steps: [{id: outer, retry: &again {extra_attempts: 1, delay: 1s}, scope: [{id: inner, retry: {delay: 1s}, scope: [{id: a, http: *get, retry: *again}]}]}]}
    mocks: {a: *broken}
    expect: {calls: {outer: 2, inner: 6, a: 12}}

  - name: a scope in a subflow keeps its tries apart from its caller's scope of the same id
    flow: {name: f, steps: [{id: s, retry: {extra_attempts: 1, delay: 1m}, scope: [{id: call, flow: child}]}]}
    subflows: [{name: child, steps: [{id: s, retry: {extra_attempts: 1, delay: 1m}, scope: [{id: a, http: *get}]}]}]
    mocks: {a: [*broken, *broken, {output: third}]}
    expect: {output: third, calls: {a: 3}, elapsed: 2m}

  - name: a scope's timeout covers waits, and each try gets all of it
    flow: {name: f, steps: [{id: s, timeout: 1m, retry: *again, scope: [{id: a, transform: 1, wait_after: 1h}]}]}
    expect: {error: {code: timeout, stepId: s, attempt: 2}, elapsed: 121s}

  - name: an inner error path does not see the timeout of its scope
    flow: {name: f, steps: [{id: s, total_timeout: 5s, scope: [{id: a, http: *get, on_error: [{id: b, transform: 1}]}]}]}
    mocks: {a: {output: 1, takes: 1m}}
    expect: {error: {code: total_timeout, stepId: s}, steps: {a: cancelled, b: not_run}}

  - name: a calling step's timeout stops the subflow, without its handler
    flow: {name: f, steps: [{id: call, flow: child, timeout: 5s}]}
    subflows: &handled [{name: child, on_error: [{id: note, transform: 1}], steps: [{id: a, http: *get}]}]
    mocks: {a: {output: 1, takes: 1m}}
    expect: {error: {code: timeout, stepId: call}, steps: {call/a: cancelled, call/note: not_run}}

  - name: a subflow's handler runs before its caller sees the failure, which names the inner step
    flow: {name: f, steps: [{id: call, flow: child, on_error: [{id: b, transform: "${{ error.stepId }}"}]}]}
    subflows: *handled
    mocks: {a: *broken}
    expect: {output: a, steps: {call/note: success, call: failed_handled}}

  - name: a retried subflow may not hold a step that is unsafe to repeat
    flow: {name: f, steps: [{id: call, flow: child, retry: *again}]}
    subflows: [{name: child, steps: [{id: a, http: &post {url: "http://127.0.0.1/", method: POST}}]}]
    expect: {refused: unsafe_retry}

  - name: a subflow's inputs are checked
    flow: {name: f, steps: [{id: call, flow: child, with: {n: "${{ 'one' }}"}}]}
    subflows: [{name: child, inputs: {n: {type: integer}}, steps: [{id: a, transform: 1}]}]
    expect: {error: {code: invalid_input, stepId: call}}

  - name: subflows nest 32 deep
    flow: &recursive
      name: f
      steps: [{id: down, flow: f, skip_if: inputs.n === 0, with: {n: "${{ inputs.n - 1 }}"}}]
    inputs: {n: 32}
    expect: {status: success, calls: {down: 32}}

  - name: and no deeper
    flow: *recursive
    inputs: {n: 33}
    expect: {error: {code: subflow_too_deep}}

  - name: no layer retries runaway recursion, which would double the work at each level
    flow: {name: f, steps: [{id: s, scope: [{id: down, flow: f}], retry: {extra_attempts: 1, delay: 1s, only_if: Date.now() < 1893456010000}}]}
    expect: {error: {code: subflow_too_deep}, elapsed: 0s}

  - name: on_error stop passes a calling step, and still reaches the flow's handler
    flow: {name: f, on_error: [{id: note, transform: 1}], steps: [{id: call, flow: child, retry: *again, continue_on_error: true}]}
    subflows: [{name: child, steps: [{id: a, http: *get, on_error: stop}]}]
    mocks: {a: *broken}
    expect: {status: failed, error: {code: broken}, calls: {a: 1}, steps: {note: success}}

  - name: the first failed branch in written order gives the error
    flow: {name: f, steps: [{id: p, parallel: {x: [{id: a, http: *get}], y: [{id: b, http: *get}]}}]}
    mocks: {a: {error: {code: late}, takes: 9s}, b: {error: {code: early}, takes: 1s}}
    expect: {error: {code: late}, elapsed: 9s}

  - name: a failure ends the retry waits, approvals and subflows of other branches
    flow:
      name: f
      steps: [{id: p, parallel: {w: [{id: b, http: *get}], x: [{id: ok, approval: {message: Go}}], y: [{id: call, flow: child}], z: [{id: a, http: *get}]}}]
    subflows: [{name: child, steps: [{id: c, transform: 1, wait_after: 60s}, {id: d, transform: 1}]}]
    mocks: {a: {error: {code: broken}, takes: 9s}, b: {error: {retryable: true}}}
    expect: {error: {code: broken}, elapsed: 9s, steps: {b: cancelled, ok: cancelled, call: cancelled, call/d: not_run}}

  - name: other_branches holds through a scope
    flow:
      name: f
      steps: [{id: p, parallel: {x: [{id: s, scope: [{id: a, http: *get, on_error: other_branches}]}], y: [{id: b, transform: 1, wait_after: 60s}, {id: c, transform: 1}]}}]
    mocks: {a: *broken}
    expect: {status: failed, elapsed: 60s, steps: {c: success}}

  - name: a scope retries a parallel whose failure had stopped the other branch
    flow:
      name: f
      steps: [{id: s, retry: *again, scope: [{id: p, parallel: {x: [{id: a, http: *get}], y: [{id: b, transform: 1, wait_after: 9s}, {id: c, transform: 2}]}}]}]
    mocks: {a: *flaky}
    expect: {output: {x: 1, y: 2}, elapsed: 10s}

  - name: an error path ends only its branch
    flow:
      name: f
      steps:
        - {id: p, parallel: {x: [{id: a, http: *get, on_error: [{id: b, transform: instead}]}, {id: c, transform: 1}], y: [{id: d, transform: 2}]}}
        - {id: e, transform: "${{ nodes.p.output }}"}
    mocks: {a: *broken}
    expect: {status: success, output: {x: instead, y: 2}, steps: {c: not_run}}

  - name: an error path inside a scope and an if ends the flow, and overrides its output
    flow:
      name: f
      output: never
      steps:
        - {id: s, scope: [{id: choose, if: {when: "true", then: [{id: a, http: *get, on_error: [{id: b, transform: instead}]}]}}, {id: c, transform: 1}]}
        - {id: d, transform: 1}
    mocks: {a: *broken}
    expect: {status: success, output: instead, steps: {c: not_run, d: not_run}}

  - name: an error path sees the error after a long wait, and its step is not run again
    flow:
      name: f
      steps:
        - id: a
          http: *get
          on_error: {then: continue, steps: [{id: b, transform: 1, wait_after: 1d}, {id: c, transform: "${{ [error.code, nodes.a.output.error.code] }}"}]}
        - {id: d, transform: "${{ nodes.a.output }}", wait_after: 1d}
    mocks: {a: *flaky}
    expect: {status: success, output: [broken, broken], calls: {a: 1}}

  - name: a failure inside an error path travels outward
    flow: {name: f, steps: [{id: s, continue_on_error: error.code === "worse", scope: [{id: a, http: *get, on_error: [{id: b, fail: {code: worse, message: m}}]}]}]}
    mocks: {a: *broken}
    expect: {status: completed_with_errors, steps: {a: failed_handled, b: failed, s: failed_continued}}

  - name: the handler reads earlier steps after a long wait, and its own failure changes nothing
    flow:
      name: f
      steps: [{id: a, transform: 7}, {id: b, http: *get}]
      on_error:
        - {id: pause, transform: 1, wait_after: 1d}
        - {id: check, transform: 1, skip_if: nodes.a.output === 7 && error.code === "broken"}
        - {id: no, fail: {code: worse, message: m}}
    mocks: {b: *flaky}
    expect: {error: {code: broken}, calls: {b: 1}, elapsed: 1d, steps: {check: skipped, no: failed}}

  - name: the handler resumes three times at most, and leaves what succeeded
    flow: {name: f, on_error: &resuming {retry_if: "true", steps: [{id: note, transform: 1, wait_after: 1m}]}, steps: [{id: a, http: *post}, {id: b, http: *get}]}
    mocks: {a: {output: 1}, b: *broken}
    expect: {status: failed, calls: {a: 1, b: 4, note: 4}, elapsed: 4m}

  - name: the handler resumes a run that timed out, with its time afresh
    flow: {name: f, timeout: 10s, on_error: *resuming, steps: [{id: a, http: *get}]}
    mocks: {a: [{output: 1, takes: 1m}, {output: 2, takes: 9s}]}
    expect: {output: 2, elapsed: 79s}

  - name: the handler does not resume an unsafe step that the flow's limit stopped
    flow: {name: f, timeout: 10s, on_error: *resuming, steps: [{id: a, script: "def main(): ..."}]}
    mocks: {a: {output: 1, takes: 1m}}
    expect: {error: {code: run_timeout}, calls: {a: 1}}

  - name: the handler does not resume an unsafe step in a later branch, loop and subflow
    flow:
      name: f
      on_error: *resuming
      steps: [{id: p, parallel: {x: [{id: a, http: *get}], y: [{id: each, loop: {items: [1], steps: [{id: call, flow: child}]}}]}}]
    subflows: [{name: child, steps: [{id: pay, http: *post}]}]
    mocks: {a: {error: {}, takes: 1s}, pay: *broken}
    expect: {status: failed, calls: {a: 1, pay: 1}}

  - name: an unsafe step that was reconciled as succeeded does not hold the handler back
    flow:
      name: f
      on_error: *resuming
      steps: [{id: p, parallel: {x: [{id: a, http: *get}], y: [{id: pay, http: *post, wait_after: 9s}]}}]
    mocks: {a: *flaky, pay: {lost: true}}
    events: [{at: 1h, reconcile: pay, as: succeeded}]
    expect: {status: success, calls: {a: 2, pay: 1}}
