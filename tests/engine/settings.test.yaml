# Run settings, where test_pairs.py does not reach: expressions, limits and nesting.
cases:
  - name: skip_if is not checked again between attempts
    flow: {name: f, steps: [{id: a, http: &get {url: "http://127.0.0.1/"}, skip_if: new Date().getUTCSeconds() > 0}]}
    mocks: {a: [&down {error: {code: down, retryable: true}}, {output: 1}]}
    expect: {output: 1, calls: {a: 2}}

  - name: continue_on_error covers a skip_if that throws
    flow: {name: f, steps: [{id: a, transform: 1, skip_if: inputs.a.b, continue_on_error: true}]}
    expect: {status: completed_with_errors, steps: {a: failed_continued}}

  - name: a continued failure gives the whole error as its output
    flow: {name: f, steps: [{id: a, name: Fetch, http: *get, continue_on_error: true}]}
    mocks: {a: {error: {code: down, message: no route, retryable: true, details: {status: 503}}}}
    expect:
      output: {error: {code: down, message: no route, stepId: a, stepName: Fetch, attempt: 3, details: {status: 503}}}

  - name: a constant delay stays the same
    flow: {name: f, steps: [{id: a, http: *get, retry: {extra_attempts: 10, delay: 7s, backoff: constant}}]}
    mocks: {a: *down}
    expect: {calls: {a: 11}, elapsed: 70s}

  - name: Retry-After counts for an hour at most
    flow: {name: f, steps: [{id: a, http: *get}]}
    mocks: {a: [{error: {retryable: true, retry_after: 2d}}, {output: 1}]}
    expect: {status: success, elapsed: 1h}

  - name: writing retry covers an error that is not marked retryable, on a step that declares nothing
    flow: {name: f, steps: [{id: a, script: &code "def main(): ...", retry: {delay: 1s}}]}
    mocks: {a: [{error: {code: script_failed}}, {output: 1}]}
    expect: {status: success, calls: {a: 2}}

  - name: safe_to_retry gets the default retries
    flow: {name: f, steps: [{id: a, script: *code, safe_to_retry: true}]}
    mocks: {a: *down}
    expect: {calls: {a: 3}, elapsed: 90s}

  - name: errors that would come out the same are not retried
    flow:
      name: f
      steps: [{id: each, loop: {items: [0, 1, 2, 3], steps: [{id: a, script: *code, retry: {delay: 1s}, continue_on_error: true}]}}]
    mocks:
      "a[0]": {error: {code: invalid_output}}
      "a[1]": {error: {code: missing_input}}
      "a[2]": {error: {code: result_too_large}}
      "a[3]": {error: {code: invalid_config}}
    expect: {calls: {a: 4}, elapsed: 0s}

  - name: an only_if that throws fails the step
    flow: {name: f, steps: [{id: a, http: *get, retry: {only_if: error.details.a.b}}]}
    mocks: {a: *down}
    expect: {error: {code: expression_error}, calls: {a: 1}}

  - name: a set that fails does not run the action again, even on a resume
    flow: {name: f, steps: [{id: a, script: *code, retry: {delay: 1s}, set: {x: "${{ result.a.b }}"}}]}
    mocks: {a: {output: {}}}
    events: [{at: 1h, resume: true}]
    expect: {status: failed, error: {code: expression_error}, calls: {a: 1}, elapsed: 1h}

  - name: total_timeout stops an attempt in flight
    flow: {name: f, steps: [{id: a, http: *get, timeout: 1m, total_timeout: "${{ 100 }}", retry: {delay: 10s}}]}
    mocks: {a: {output: 1, takes: 5m}}
    expect: {error: {code: total_timeout, attempt: 2}, elapsed: 100s}

  - name: a scope around it may retry a total_timeout
    flow: {name: f, steps: [{id: s, retry: {delay: 1s}, scope: [{id: a, http: *get, total_timeout: 5s}]}]}
    mocks: {a: [{output: 1, takes: 1m}, {output: 2}]}
    expect: {output: 2, elapsed: 6s}

  - name: a cache hit is a success for set and wait_after
    flow:
      name: f
      steps:
        - id: each
          loop:
            items: [1, 2]
            steps: [{id: a, http: *get, cache: 1h, set: {x: "${{ result }}"}, wait_after: 10s}, {id: b, transform: "${{ vars.x }}"}]
    mocks: {a: {output: 5}}
    expect: {output: [5, 5], calls: {a: 1}, elapsed: 20s, steps: {"a[1]": cached}}

  - name: a cache hit is a success for stop_if
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2, 3], steps: [{id: a, http: *get, cache: 1h, stop_if: index === 1}]}}]}
    mocks: {a: {output: 5}}
    expect: {output: 5, calls: {a: 1}, steps: {"a[1]": stopped_flow, "a[2]": not_run}}

  - name: when the step that holds a key fails, the next takes over
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2, 3], mode: parallel, steps: [{id: a, http: *get, cache: 1h, continue_on_error: true}]}}]}
    mocks: {"a[0]": {error: {}, takes: 5s}, a: {output: 5, takes: 5s}}
    expect: {calls: {a: 2}, elapsed: 10s, steps: {"a[1]": success, "a[2]": cached}}

  - name: a subflow is cached whole
    flow: &twice {name: f, steps: [{id: each, loop: {items: [1, 2], steps: [{id: call, flow: child, cache: 1h}]}}]}
    subflows: &child [{name: child, steps: [{id: a, http: *get, continue_on_error: true}]}]
    mocks: {a: {output: 5}}
    expect: {output: [5, 5], calls: {a: 1}}

  - name: unless it completed with errors
    flow: *twice
    subflows: *child
    mocks: {a: {error: {}}}
    expect: {status: completed_with_errors, calls: {a: 2}}

  - name: wait_after sees the result, and a time with no zone is UTC
    flow: {name: f, steps: [{id: a, transform: "2030-01-03T12:00:00", wait_after: {until: "${{ result }}"}}]}
    expect: {elapsed: 2d12h}

  - name: wait_after takes a Date
    flow: {name: f, steps: [{id: a, transform: 1, wait_after: {until: "${{ new Date(Date.now() + 90000) }}"}}]}
    expect: {elapsed: 90s}

  - name: a wait of under a second is refused when reached
    flow: {name: f, steps: [{id: a, transform: 0.5, wait_after: "${{ result }}"}]}
    expect: {error: {code: invalid_run_setting}}

  - name: a long wait is refused when reached in a subflow that a loop calls
    flow: {name: f, steps: [{id: each, loop: {items: [1], steps: [{id: call, flow: child}]}}]}
    subflows: [{name: child, steps: [{id: a, transform: 61, wait_after: "${{ result }}"}]}]
    expect: {error: {code: long_wait_in_loop, stepId: a}}

  - name: a long wait is refused when reached in a branch
    flow: {name: f, steps: [{id: p, parallel: {x: [{id: a, transform: 61, wait_after: "${{ result }}"}], y: [{id: b, transform: 1}]}}]}
    expect: {error: {code: long_wait_in_branch}}

  - name: stop_if in a branch lets attempts finish, ends waits and starts nothing
    flow:
      name: f
      output: never
      steps:
        - id: p
          parallel:
            x: [{id: a, http: *get, stop_if: "true"}]
            y: [{id: b, http: *get}, {id: c, transform: 1}]
            z: [{id: d, transform: 1, wait_after: 60s}]
        - {id: e, transform: 1}
    mocks: {a: {output: enough, takes: 1s}, b: {output: 1, takes: 5s}}
    expect: {status: success, output: enough, elapsed: 5s, steps: {b: success, c: not_run, d: success, e: not_run}}

  - name: a failure wins over a stop_if in another branch
    flow: {name: f, steps: [{id: p, parallel: {x: [{id: a, transform: 1, stop_if: "true"}], y: [{id: b, http: *get}]}}]}
    mocks: {b: {error: {code: broken}, takes: 5s}}
    expect: {status: failed, error: {code: broken}}

  - name: stop_if does not hide a continued failure
    flow: {name: f, steps: [{id: a, http: *get, continue_on_error: true}, {id: b, transform: 1, stop_if: "true"}]}
    mocks: {a: {error: {}}}
    expect: {status: completed_with_errors, output: 1}

  - name: stop_if in a subflow ends only the subflow, and skipped is a success for its caller
    flow: {name: f, steps: [{id: call, flow: child}, {id: c, transform: "${{ nodes.call.output }}"}]}
    subflows: [{name: child, steps: [{id: a, transform: none, stop_if: {when: "true", as: skipped}}, {id: b, transform: 1}]}]
    expect: {status: success, output: none, steps: {call: success, call/b: not_run}}

  - name: the flow's limit adds up work, and leaves out waits, retry waits and approvals
    flow:
      name: f
      timeout: 50s
      steps: [{id: a, http: *get, wait_after: 1h}, {id: ok, approval: {message: Go}}, {id: b, http: *get}]
    mocks: {a: [{error: {retryable: true}, takes: 20s}, {output: 1, takes: 20s}], b: {output: 1, takes: 20s}}
    events: [{at: 2h, approve: ok}]
    expect: {error: {code: run_timeout}, elapsed: 2h10s, steps: {b: cancelled}}

  - name: branches that work at once count once toward the flow's limit
    flow: {name: f, timeout: 30s, steps: [{id: p, parallel: {x: [{id: a, http: *get}], y: [{id: b, http: *get}]}}]}
    mocks: {a: &slow {output: 1, takes: 20s}, b: *slow}
    expect: {status: success}

  - name: a subflow's work counts toward its caller's limit, and its waits do not
    flow: {name: f, timeout: 30s, steps: [{id: call, flow: child, continue_on_error: true}]}
    subflows: [{name: child, steps: [{id: a, http: *get, wait_after: 1h}, {id: b, http: *get}]}]
    mocks: {a: *slow, b: *slow}
    expect: {error: {code: run_timeout}, elapsed: 1h30s}

  - name: a subflow's own limit is a failure that its caller can handle
    flow: {name: f, steps: [{id: call, flow: child, continue_on_error: error.code === "run_timeout"}]}
    subflows: [{name: child, timeout: 5s, steps: [{id: a, http: *get}]}]
    mocks: {a: *slow}
    expect: {status: completed_with_errors, elapsed: 5s}

  - name: waiting for a key is outside total_timeout
    flow: {name: f, steps: [{id: each, loop: {items: [60, 5], mode: parallel, steps: [{id: a, http: *get, cache: 1h, total_timeout: "${{ item }}"}]}}]}
    mocks: {a: *slow}
    expect: {output: [1, 1], calls: {a: 1}}

  - name: a resume keeps the result that stopped the flow with an error, and so stops again
    flow: {name: f, steps: [{id: a, http: *get, stop_if: {when: result === 1, as: error}}]}
    mocks: {a: [{output: 1}, {output: 2}]}
    events: [{at: 1h, resume: true}]
    expect: {error: {code: stopped_by_condition}, calls: {a: 1}, elapsed: 1h}
