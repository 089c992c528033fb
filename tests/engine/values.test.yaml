# Inputs, variables, expressions and secrets, as steps see them.
cases:
  - name: an input takes its default, and a run's variable overrides the flow's
    flow:
      name: f
      inputs: {days: {type: integer, default: 30}, who: {type: string}}
      vars: {region: eu, tier: free}
      steps: [{id: a, transform: "${{ [inputs.days, inputs.who, vars.region, vars.tier] }}"}]
    inputs: {who: Ada}
    vars: {tier: paid}
    expect: {status: success, output: [30, Ada, eu, paid]}

  - name: a mistyped input is refused
    flow: {name: f, inputs: {days: {type: integer}}, steps: [{id: a, transform: 1}]}
    inputs: {days: many}
    expect: {refused: invalid_input}

  - name: the flow's output replaces the last step's
    flow: {name: f, output: {first: "${{ nodes.a.output }}"}, steps: [{id: a, transform: 1}, {id: b, transform: 2}]}
    expect: {output: {first: 1}}

  - name: an output that is undefined fails the run
    flow: {name: f, output: "${{ nodes.a.output.gone }}", steps: [{id: a, transform: {}}]}
    expect: {status: failed, error: {code: expression_error, stepId: null}}

  - name: a whole expression keeps its type, and one inside text is written as JSON
    flow: {name: f, steps: [{id: a, transform: ["${{ [1, null] }}", "is ${{ [1, null] }}", "${{ 1 }}${{ 2 }}"]}]}
    expect: {output: [[1, null], "is [1,null]", "12"]}

  - name: undefined inside text is an error
    flow: {name: f, steps: [{id: a, transform: "Hello ${{ inputs.name }}"}]}
    expect: {error: {code: expression_error, stepId: a}}

  - name: NaN is an error where it arises
    flow: {name: f, steps: [{id: a, transform: {mean: "${{ 0 / 0 }}"}}, {id: b, transform: 1}]}
    expect: {error: {code: expression_error, stepId: a}, steps: {b: not_run}}

  - name: data is the same after it has been stored and read back
    flow:
      name: f
      steps:
        - {id: a, transform: "${{ inputs }}", wait_after: 1d}
        - {id: b, transform: "${{ [nodes.a.output, Object.keys(nodes.a.output), typeof nodes.a.output.z] }}"}
    inputs: &exact {z: 123456789012345678901234567890, a: "\0é😀", $large: "${{ 1 }}"}
    expect: {output: [*exact, [z, a, $large], bigint]}

  - name: the list of an if that is not taken gives null, and its steps read as null
    flow:
      name: f
      steps:
        - {id: choose, if: {when: "false", then: [{id: a, transform: 1}]}}
        - {id: b, transform: "${{ [nodes.choose.output, nodes.a.output] }}"}
    expect: {output: [null, null], steps: {a: not_run, choose: success}}

  - name: an if keeps its choice, though its condition changes while a step waits
    flow:
      name: f
      steps:
        - id: choose
          if:
            when: new Date().getUTCDate() === 1
            then: [{id: a, transform: 1, wait_after: 2d}, {id: b, transform: then}]
            else: [{id: c, transform: else}]
    expect: {output: then, steps: {c: not_run}}

  - name: steps inside an earlier if, scope or parallel can be read after a long wait
    flow:
      name: f
      steps:
        - id: outer
          wait_after: 1d
          scope:
            - {id: choose, if: {when: "true", then: [{id: a, transform: 1}]}}
            - {id: both, parallel: {x: [{id: b, transform: 2}], y: [{id: c, transform: 3}]}}
        - {id: d, transform: "${{ [nodes.a.output, nodes.b.output, nodes.outer.output] }}"}
    expect: {output: [1, 2, {x: 2, y: 3}]}

  - name: a step of a sibling branch cannot be read
    flow: {name: f, steps: [{id: p, parallel: {x: [{id: a, transform: 1}], y: [{id: b, transform: "${{ nodes.a.output }}"}]}}]}
    expect: {refused: unknown_reference}

  - name: values are worked out once, whatever the time of the attempt
    flow:
      name: f
      steps: [{id: a, http: &get {url: "http://127.0.0.1/"}, with: {at: "${{ new Date().toISOString() }}"}}]
    mocks: {a: [{error: {retryable: true}}, {output: "${{ at }}"}]}
    expect: {output: "2030-01-01T00:00:00.000Z", elapsed: 30s}

  - name: each iteration has a key of its own
    flow:
      name: f
      output: ${{ new Set(nodes.each.output).size }}
      steps: [{id: each, loop: {items: [1, 1, 1], steps: [{id: a, transform: "${{ step.key }}"}]}}]
    expect: {output: 3}

  - name: a with value that is undefined is left unset, so the default applies
    flow: {name: f, steps: [{id: call, flow: child, with: {size: "${{ inputs.size }}"}}]}
    subflows: [{name: child, inputs: {size: {type: integer, default: 7}}, steps: [{id: a, transform: "${{ inputs.size }}"}]}]
    expect: {output: 7}

  - name: a missing secret fails the step before any attempt, and is not retried
    flow: {name: f, steps: [{id: a, http: {url: "${{ secrets.URL }}"}, retry: {delay: 1s}}]}
    expect: {error: {code: missing_secret}, calls: {a: 0}, elapsed: 0s}

  - name: a secret that an expression does not reach need not exist
    flow: {name: f, steps: [{id: a, transform: "${{ (inputs.live ? secrets.LIVE : secrets.TEST).length }}"}]}
    secrets: {TEST: sandbox-key}
    expect: {output: 11}

  - name: a secret is masked in an error
    flow: {name: f, steps: [{id: a, fail: {code: denied, message: "key ${{ secrets.KEY }} is wrong"}}]}
    secrets: {KEY: hunter2-hunter2}
    expect: {error: {code: denied, message: key *** is wrong}}

  - name: no part of a long secret shows in the error of a setting
    flow: {name: f, steps: [{id: a, transform: 1, timeout: "${{ secrets.KEY }}"}]}
    secrets: {KEY: a-key-that-is-much-longer-than-any-value-which-a-message-would-show-in-full}
    expect: {error: {code: invalid_run_setting, message: "timeout of step 'a': its value, which holds a secret, is not valid"}}

  - name: set sees the result, and later steps see the variable after a long wait
    flow:
      name: f
      vars: {total: 1}
      steps:
        - {id: a, transform: 2, set: {total: "${{ vars.total + result }}"}, wait_after: 1d}
        - {id: b, transform: 4, set: {total: "${{ vars.total + result }}"}, wait_after: 1d}
        - {id: c, transform: "${{ vars.total }}"}
    expect: {output: 7, elapsed: 2d}

  - name: if one value of set fails, none is written
    flow:
      name: f
      vars: {x: old}
      steps:
        - {id: a, transform: null, set: {x: new, y: "${{ result.gone }}"}, continue_on_error: true}
        - {id: b, transform: "${{ vars.x }}"}
    expect: {status: completed_with_errors, output: old}

  - name: what a branch or an iteration sets stays there
    flow:
      name: f
      vars: {x: 0}
      steps:
        - {id: p, parallel: {one: [{id: a, transform: 1, set: {x: 1}}, {id: b, transform: "${{ vars.x }}"}], two: [{id: c, transform: "${{ vars.x }}"}]}}
        # A plain `vars.x` would be refused in these two.
        - {id: each, loop: {items: [1, 2], steps: [{id: d, transform: "${{ vars[inputs.name] }}", set: {x: 9}}]}}
        - {id: e, transform: "${{ [nodes.p.output, nodes.each.output, vars[inputs.name]] }}"}
    inputs: {name: x}
    expect: {output: [{one: 1, two: 0}, [0, 0], 0]}

  - name: a run's variables pass to a subflow, and what set writes does not
    flow: {name: f, steps: [{id: a, transform: 1, set: {y: parent}}, {id: call, flow: child}]}
    subflows: [{name: child, vars: {x: own, y: own}, steps: [{id: b, transform: "${{ [vars.x, vars.y] }}"}]}]
    vars: {x: run}
    expect: {output: [run, own]}
