mocks:
  ship: &ok {output: 1}
cases:
  - name: an event goes to the step with its key, be that a number or text
    flow: &waits
      name: f
      steps:
        - {id: ship, http: &post {method: POST, url: "http://127.0.0.1/"}}
        - {id: arrival, wait_for: {event: delivered, key: 7.0, timeout: 10d}}
    events:
      - {at: 1h, send: delivered, key: "8", data: other}
      - {at: 2h, send: returned, key: "7", data: other}
      - {at: 2d, send: delivered, key: "7", data: mine}
    expect: {status: success, output: mine, elapsed: 2d}

  - name: the oldest kept event comes first
    flow: *waits
    mocks: {ship: {output: 1, takes: 10s}}
    events:
      - {at: 1s, send: delivered, key: 7, data: first}
      - {at: 2s, send: delivered, key: 7, data: second}
    expect: {output: first, elapsed: 10s}

  - name: an event is kept for no more than 7 days
    flow:
      name: f
      steps:
        - {id: ship, http: *post, wait_after: 8d}
        - {id: arrival, wait_for: {event: delivered}}
    events:
      - {at: 1h, send: delivered, data: stale}
      - {at: 2d, send: delivered, data: fresh}
    expect: {output: fresh, elapsed: 8d}

  - name: no event comes, and a resume waits again
    flow: *waits
    events: [{at: 11d, resume: true}]
    expect: {status: failed, error: {code: event_timeout}, elapsed: 21d}

  - name: a step that has timed out takes no event during its error path
    flow:
      name: f
      steps:
        - {id: ship, http: *post}
        - id: first
          wait_for: {event: e, timeout: 1m}
          on_error: [{id: second, wait_for: {event: e}}]
    events: [{at: 1h, send: e, data: 1}]
    expect: {status: success, output: 1}

  - name: each iteration takes an event of its own
    flow:
      name: f
      steps:
        - {id: ship, http: *post}
        - id: each
          loop: {items: [1, 2, 3], mode: parallel, steps: [{id: next, wait_for: {event: e}}]}
    events: [{at: 1h, send: e, data: a}, {at: 2h, send: e, data: b}, {at: 3h, send: e, data: c}]
    expect: {output: [a, b, c]}

  - name: a key that is undefined waits for nothing
    flow: {name: f, steps: [{id: ship, http: *post}, {id: w, wait_for: {event: e, key: "${{ inputs.id }}"}}]}
    expect: {error: {code: invalid_run_setting}}

  - name: a rate limit paces a loop, outside each attempt's timeout and the flow's
    flow:
      name: f
      timeout: 5s
      steps:
        - id: each
          loop:
            items: [1, 2, 3, 4, 5, 6, 7]
            mode: parallel
            at_once: 7
            steps: [{id: ship, http: *post, timeout: 1s, rate_limit: {key: k, max: 3, per: 1m}}]
    expect: {status: success, elapsed: 2m, calls: {ship: 7}}

  - name: total_timeout counts the wait, and the step leaves the queue
    flow:
      name: f
      steps:
        - {id: ship, http: *post, rate_limit: &hourly {key: k, max: 1, per: 1h}}
        - id: late
          http: *post
          rate_limit: *hourly
          total_timeout: 1m
          on_error: [{id: last, http: *post, rate_limit: *hourly}]
    mocks: {last: *ok}
    expect: {status: success, elapsed: 1h, calls: {late: 0, last: 1}}

  - name: Retry-After pauses the key
    flow:
      name: f
      steps:
        - {id: ship, http: *post, rate_limit: &ample {key: k, max: 9, per: 1s}, continue_on_error: true}
        - {id: next, http: *post, rate_limit: *ample}
    mocks: {ship: {error: {retry_after: 40s}}, next: *ok}
    expect: {elapsed: 40s}

  - name: a retry wait holds no place
    flow:
      name: f
      steps:
        - id: both
          parallel:
            left: [{id: ship, http: *post, concurrency: {key: k}, retry: {delay: 10s}}]
            right: [{id: next, http: *post, concurrency: {key: k}}]
    mocks: {ship: [{error: {}, takes: 1s}, {output: 1, takes: 1s}], next: {output: 1, takes: 12s}}
    expect: {status: success, elapsed: 14s}

  - name: subflows keep to their flow's concurrency
    flow:
      name: f
      steps:
        - id: each
          loop:
            items: [a, b, a]
            mode: parallel
            steps: [{id: call, flow: child, with: {key: "${{ item }}"}}]
    subflows:
      - {name: child, concurrency: {key: "${{ inputs.key }}"}, steps: [{id: ship, http: *post}]}
    mocks: {ship: {output: 1, takes: 10s}}
    expect: {status: success, elapsed: 20s}

  - name: a run never waits for its own caller
    flow:
      name: f
      concurrency: {}
      steps:
        - {id: again, flow: f, with: {inner: true}, skip_if: inputs.inner === true}
        - {id: ship, http: *post}
    expect: {status: success, calls: {ship: 2}}

  - name: what a run knows of itself
    flow:
      name: f
      steps:
        - {id: ship, http: *post, wait_after: 1h}
        - {id: knows, transform: "${{ [run.started_at, run.scheduled_for, run.last_success] }}"}
    expect: {output: ["2030-01-01T00:00:00.000Z", null, null]}
