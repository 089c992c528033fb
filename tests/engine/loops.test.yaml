cases:
  - name: a sequential loop passes each output on as previous, across waits
    flow:
      name: f
      steps: [{id: each, loop: {items: [5, 6, 7], steps: [{id: a, transform: "${{ (previous ?? 0) + iter.value * iter.index }}", wait_after: 60s}]}}]
    expect: {output: [0, 6, 20], elapsed: 3m}

  - name: a wave holds five by default, and waits for its slowest
    flow: {name: f, steps: [{id: each, loop: {items: [0, 1, 2, 3, 4, 5], mode: parallel, steps: [{id: a, http: &get {url: "http://127.0.0.1/"}}]}}]}
    mocks: {a: {output: "${{ item }}", takes: 1s}, "a[2]": {output: 2, takes: 9s}}
    expect: {output: [0, 1, 2, 3, 4, 5], elapsed: 10s}

  - name: text is not a list
    flow: {name: f, steps: [{id: each, loop: {items: "${{ 'abc' }}", steps: [{id: a, transform: 1}]}}]}
    expect: {error: {code: loop_items_not_list, stepId: each}}

  - name: looping over a whole HTTP output points to its body
    flow:
      name: f
      steps: [{id: each, loop: {items: {status: 200, body: [1]}, steps: [{id: a, transform: 1}]}}]
    expect:
      error: {message: "the loop's items must be a list, not object: what an `http` step fetched is in its output's `body`"}

  - name: items are worked out once
    flow:
      name: f
      steps: [{id: each, loop: {items: "${{ [Date.now(), Date.now()] }}", steps: [{id: a, transform: "${{ item }}", wait_after: 60s}]}}]
    expect: {output: [1893456000000, 1893456000000]}

  - name: paths carry the index of each loop, and of a loop around a subflow
    flow:
      name: f
      steps: [{id: rows, loop: {items: [a, b], steps: [{id: cells, loop: {items: [1, 2], steps: [{id: call, flow: child, with: {cell: "${{ loops.rows.item + item }}"}}]}}]}}]
    subflows: [{name: child, steps: [{id: a, transform: "${{ inputs.cell }}"}]}]
    expect: {output: [[a1, a2], [b1, b2]], steps: {"call[1][0]/a": success}}

  - name: a while loop may stop on its last allowed iteration
    flow: {name: f, steps: [{id: each, loop: {mode: while, max_iterations: 3, stop_when: item === 2, steps: [{id: a, transform: "${{ item }}"}]}}]}
    expect: {output: [0, 1, 2]}

  - name: a while loop has 100 iterations by default
    flow: {name: f, steps: [{id: each, loop: {mode: while, stop_when: "false", steps: [{id: a, transform: 1}]}}]}
    expect: {error: {code: loop_limit_reached, stepId: each}, calls: {a: 100}}

  - name: a stop_when that is not true or false fails the loop
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2], stop_when: result, steps: [{id: a, transform: 1}]}}]}
    expect: {error: {code: expression_error, stepId: each}, calls: {a: 1}}

  - name: a dropped iteration's continued failure does not count toward the status
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2], mode: parallel, stop_when: "true", steps: [{id: a, http: *get, continue_on_error: true}]}}]}
    mocks: {a: {output: 1}, "a[1]": &broken {error: {code: broken}}}
    expect: {status: success, output: [1]}

  - name: a failure before the iteration that would stop the loop stands
    flow: {name: f, steps: [{id: each, loop: {items: [1, 2], mode: parallel, stop_when: "true", steps: [{id: a, http: *get}]}}]}
    mocks: {a: {output: 1}, "a[0]": *broken}
    expect: {error: {code: broken}}

  - name: stop_when keeps its answer, though the time that it reads moves on
    flow:
      name: f
      steps: [{id: each, loop: {items: [0, 1, 2], stop_when: new Date().getUTCHours() > 0, steps: [{id: a, http: *get, retry: {delay: 1h, only_if: index === 2}, on_error: other_branches}]}}]
    mocks: {a: {output: 1}, "a[0]": *broken, "a[2]": [*broken, {output: 1}]}
    expect: {error: {code: broken}, steps: {"a[2]": success}}

  - name: after a failure the wave's iterations finish, and no new wave starts
    flow:
      name: f
      steps: [{id: each, loop: {items: [0, 1, 2], mode: parallel, at_once: 2, steps: [{id: a, http: *get, wait_after: 9s}, {id: b, transform: 1}]}}]
    mocks: {a: {output: 1}, "a[0]": *broken}
    expect: {status: failed, elapsed: 9s, steps: {"b[1]": success, "a[2]": not_run}}

  - name: other_branches lets all the other iterations run first
    flow: {name: f, steps: [{id: each, loop: {items: [0, 1, 2, 3], steps: [{id: a, http: *get, on_error: other_branches, wait_after: 9s}]}}]}
    mocks: {a: {output: 1}, "a[1]": {error: {code: first}}, "a[2]": {error: {code: second}}}
    expect: {error: {code: first}, calls: {a: 4}, elapsed: 18s}

  - name: a missing field names its iteration
    flow: {name: f, steps: [{id: each, loop: {items: [{to: a}, {}], steps: [{id: a, script: "def main(to): ...", with: {to: "${{ item.to }}"}}]}}]}
    mocks: {a: {output: 1}}
    expect: {error: {code: missing_input, message: "the item of iteration 1 has no field 'to'"}, calls: {a: 1}}

  - name: also when a subflow needs it
    flow: {name: f, steps: [{id: each, loop: {items: [{}], steps: [{id: call, flow: child, with: {to: "${{ item.user }}"}}]}}]}
    subflows: [{name: child, inputs: {to: {type: string}}, steps: [{id: a, transform: 1}]}]
    expect: {error: {code: missing_input, message: "the item of iteration 0 has no field 'user'"}}

  - name: a scope around a loop retries all of it
    flow: {name: f, steps: [{id: s, retry: {delay: 1m}, scope: [{id: each, loop: {items: [0, 1], steps: [{id: a, http: *get}]}}]}]}
    mocks: {"a[0]": [{output: old}, {output: new}], "a[1]": [*broken, {output: 1}]}
    expect: {output: [new, 1], calls: {a: 4}}
