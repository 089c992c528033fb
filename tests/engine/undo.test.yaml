cases:
  - name: undos run latest first, and see the result and all that the step saw
    flow:
      name: f
      vars: {n: 0}
      steps:
        - {id: first, transform: seen, set: {n: 1}}
        - id: each
          loop:
            items: [a, b]
            steps:
              - id: charge
                http: &post {method: POST, url: "http://127.0.0.1/"}
                with: {amount: 5}
                undo:
                  - id: refund
                    http: *post
                    with: {saw: "${{ [result, item, amount, vars.n, nodes.first.output, inputs.x] }}"}
        - {id: later, transform: 1, set: {n: 2}}
        - {id: ship, http: *post, undo: [{id: recall, http: *post}]}
    inputs: {x: 9}
    mocks: {charge: {output: "${{ index }}"}, refund: &ok {output: 1}, ship: &no {error: {code: full}}}
    expect:
      error: {code: full}
      order: ["charge[0]", "charge[1]", ship, "refund[1]", "refund[0]"]
      sent: {"refund[0]": {with: {saw: [0, a, 5, 1, seen, 9]}}}
      steps: {"charge[0]": undone, ship: failed}

  - name: a resume runs undone steps again, and the transforms after them
    flow:
      name: f
      steps:
        - {id: mail, http: *post}
        - id: group
          scope: [&charge {id: charge, http: *post, cache: 1h, undo: [{id: refund, http: *post}]}]
        - {id: ref, transform: "${{ nodes.charge.output }}"}
        - {id: ship, http: *post, with: {ref: "${{ nodes.ref.output }}"}}
    mocks: {mail: *ok, charge: [{output: old}, {output: new}], refund: *ok, ship: [*no, *ok]}
    events: [{at: 1m, resume: true}]
    expect:
      status: success
      order: [mail, charge, ship, refund, charge, ship]
      sent: {ship: {with: {ref: new}}}

  - name: finally runs after the undos, and sees the error
    flow: &order
      name: f
      steps:
        - {id: reserve, http: *post, undo: [{id: release, http: *post}]}
        - *charge
        - &ship {id: ship, http: *post}
      on_needs_person: [{id: page, http: *post, with: {need: "${{ [need.kind, need.path] }}"}}]
      finally: [{id: tidy, http: *post, with: {saw: "${{ [error && error.code, nodes.reserve.output] }}"}}]
    mocks: &all {reserve: *ok, charge: *ok, ship: *no, release: *ok, refund: *ok, page: *ok, tidy: *ok}
    expect: {order: [reserve, charge, ship, refund, release, tidy], sent: {tidy: {with: {saw: [full, 1]}}}}

  - name: a failed undo stops the undoing, and is told of
    flow: *order
    mocks: {<<: *all, refund: {error: {}}}
    expect:
      error: {code: undo_failed}
      order: [reserve, charge, ship, refund, page, tidy]
      sent: {page: {with: {need: [undo, refund]}}, tidy: {with: {saw: [undo_failed, 1]}}}

  - name: and the first error stands after the resume
    flow: *order
    mocks: {<<: *all, refund: [{error: {}}, *ok]}
    events: [{at: 1h, resume: true}]
    expect:
      error: {code: full}
      order: [reserve, charge, ship, refund, page, tidy, refund, release, tidy]

  - name: or a person gives up on it
    flow: *order
    mocks: {<<: *all, refund: {error: {}}}
    events: [{at: 1h, cancel: true, no_undo: true}]
    expect: {status: cancelled, calls: {refund: 1, release: 0}}

  - name: a cancelled run waits for its unknown outcome
    flow: *order
    mocks: {<<: *all, charge: {output: 1, takes: 1m}}
    events: [{at: 1s, cancel: true}]
    expect: {status: outcome_unknown, order: [reserve, charge, page]}

  - name: which arms an undo if it succeeded
    flow: *order
    mocks: {<<: *all, charge: {output: 1, takes: 1m}}
    events: [{at: 1s, cancel: true}, {at: 1h, reconcile: charge, as: succeeded}]
    expect: {status: cancelled, order: [reserve, charge, page, refund, release, tidy]}

  - name: no cancellation stops an undo, and --no-undo skips those that have not begun
    flow: *order
    mocks: {<<: *all, refund: {output: 1, takes: 1m}}
    events: [{at: 1s, cancel: true, no_undo: true}]
    expect: {status: cancelled, elapsed: 1m, steps: {charge: undone, reserve: success}}

  - name: an undo of a cancelled run can be reconciled as retry
    flow: *order
    mocks: {<<: *all, ship: {output: 1, takes: 1m}, refund: [{lost: true}, *ok]}
    events:
      - {at: 1s, cancel: true}
      - {at: 1h, reconcile: ship, as: failed}
      - {at: 2h, reconcile: refund, as: retry}
    expect: {status: cancelled, calls: {refund: 2, release: 1, page: 2}}

  - name: a failure of finally fails a success, undoes nothing, and is resumed alone
    flow: *order
    mocks: {<<: *all, ship: *ok, tidy: [{error: {}}, *ok]}
    events: [{at: 1h, resume: true}]
    expect: {status: success, output: 1, order: [reserve, charge, ship, tidy, tidy]}

  - name: nothing handles a failed undo in a scope, and the retry follows its resume
    flow:
      name: f
      steps:
        - {id: group, retry: {delay: 1s}, continue_on_error: true, scope: [*charge, &check {id: check, http: *post, safe_to_retry: true, retry: false}]}
    mocks: {charge: *ok, refund: [{error: {}}, *ok], check: [*no, *ok]}
    events: [{at: 1h, resume: true}]
    expect: {status: success, order: [charge, check, refund, refund, charge, check], elapsed: 3601s}

  - name: a scope that runs out of total_timeout is undone before the flow goes on
    flow:
      name: f
      steps:
        - {id: group, total_timeout: 5s, continue_on_error: true, scope: [*charge, {id: w, wait_for: {event: e}}]}
        - *ship
    mocks: {charge: *ok, refund: {output: 1, takes: 1m}, ship: *ok}
    expect: {status: completed_with_errors, order: [charge, refund, ship], elapsed: 65s}

  - name: undos in a subflow stay armed, and a resume goes back into it
    flow: {name: f, steps: [{id: call, flow: child, with: {x: 4}}, *ship]}
    subflows: &child
      - name: child
        steps:
          - {id: mail, http: *post}
          - {id: charge, http: *post, undo: [{id: refund, http: *post, with: {x: "${{ inputs.x }}"}}]}
    mocks: {mail: *ok, charge: *ok, refund: *ok, ship: [*no, *ok]}
    events: [{at: 1h, resume: true}]
    expect:
      status: success
      order: [call/mail, call/charge, ship, call/refund, call/charge, ship]
      sent: {call/refund: {with: {x: 4}}}

  - name: the calling step's undo replaces them, and a resume calls it anew
    flow: {name: f, steps: [{id: call, flow: child, undo: [{id: annul, http: *post}]}, *ship]}
    subflows: *child
    mocks: {mail: *ok, charge: *ok, annul: *ok, ship: [*no, *ok]}
    events: [{at: 1h, resume: true}]
    expect: {order: [call/mail, call/charge, ship, annul, call/mail, call/charge, ship]}

  - name: a tolerated iteration is undone alone
    flow: &tolerant
      name: f
      steps:
        - {id: each, loop: {items: [a, b, c], mode: parallel, tolerate: 66%, steps: [*charge, *ship]}}
      output: ${{ nodes.each.output.map(it => it.error?.code ?? it) }}
    mocks: {charge: *ok, refund: *ok, ship: *ok, "ship[0]": *no}
    expect: {status: completed_with_errors, output: [full, 1, 1], calls: {refund: 1, "refund[0]": 1}}

  - name: one failure more fails the loop
    flow: *tolerant
    mocks: {charge: *ok, refund: *ok, ship: *no, "ship[0]": *ok}
    expect: {error: {code: too_many_failures}}

  - name: on_error stop is not tolerated
    flow:
      name: f
      steps: [{id: each, loop: {items: [a], tolerate: 5, steps: [{id: ship, http: *post, on_error: stop}]}}]
    mocks: {ship: *no}
    expect: {error: {code: full}}

  - name: a subflow's approval is told of once, and an unknown outcome of that changes nothing
    flow:
      name: f
      steps: [{id: call, flow: child}]
      on_needs_person:
        - {id: page, http: *post, retry: true, with: {need: "${{ [need.kind, need.path, need.message] }}"}}
    subflows: [{name: child, steps: [{id: ok, approval: {message: Pay?}}]}]
    mocks: {page: {lost: true}}
    events: [{at: 1d, approve: call/ok}]
    expect: {status: success, calls: {page: 1}, sent: {page: {with: {need: [approval, call/ok, Pay?]}}}}

  - name: effects lets an ask be answered truly
    flow: &asks
      name: f
      steps:
        - id: charge
          http: *post
          recovery: {ask: {id: look, http: {url: "http://127.0.0.1/"}}, took_effect: result > 0}
    mocks: {charge: [{lost: true}, {lost: true, took_effect: true}], look: {output: "${{ effects.charge }}"}}
    expect: {status: success, order: [charge, look, charge, look]}

  - name: an idempotent step that is cancelled in flight waits for a person before any undo
    flow: &keyed
      name: f
      steps:
        - id: charge
          http: *post
          idempotent: true
          retry: {extra_attempts: 1, delay: 1s}
          undo: [{id: refund, http: *post}]
    mocks: {charge: {output: 1, takes: 10s}, refund: *ok}
    events: [{at: 1s, cancel: true}, {at: 1h, reconcile: charge, as: succeeded, output: 1}]
    expect: {status: cancelled, order: [charge, refund], steps: {charge: undone}}

  - name: so does one whose retries end after an attempt that got no answer
    flow: *keyed
    mocks: {charge: &unanswered [{error: {effect: unknown}}, {error: {effect: none}}]}
    expect: {status: outcome_unknown, order: [charge, charge]}

  - name: it is not undone if it had no effect
    flow: *keyed
    mocks: {charge: *unanswered}
    events: [{at: 1h, reconcile: charge, as: failed}]
    expect: {status: failed, order: [charge, charge]}

  - name: and nobody is asked if a retry succeeds
    flow: *keyed
    mocks: {charge: [{error: {effect: unknown}}, *ok]}
    expect: {status: success, order: [charge, charge]}

  - name: an undo has no undo
    flow: {name: f, steps: [{id: a, http: *post, undo: [*charge]}]}
    expect: {refused: invalid_run_setting}

  - name: later steps cannot read an undo's
    flow: {name: f, steps: [*charge, {id: b, transform: "${{ nodes.refund.output }}"}]}
    expect: {refused: unknown_reference}

  - name: a share above all items is refused
    flow: {name: f, steps: [{id: each, loop: {items: [], tolerate: 101%, steps: [*ship]}}]}
    expect: {refused: invalid_run_setting}
