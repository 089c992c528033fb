flow: flow.yaml
secrets: {PAYMENTS_KEY: test-key, SMTP: "smtp://localhost"}
mocks:
  reserve: &done {output: {status: 201}}
  release: *done
  charge: *done
  lookUp: {output: {body: {paid: "${{ effects.charge > effects.refund }}"}}}
  refund: *done
  ship: *done
  recall: *done
  tell: {output: {}}
cases:
  - name: the customer pays once for a parcel, or not at all
    inputs: &small {order: A7, customer: kim, cents: 4200}
    events:
      - &delivered {at: 2d, send: delivered, key: A7, data: {signed_by: Kim}}
    expect: {output: {signed_by: Kim}, elapsed: 2d, order: [reserve, charge, ship]}
    explore:
      faults: 2
      always:
        - "effects.charge - effects.refund === (status === 'success' ? 1 : 0)"
        - "effects.ship - effects.recall === (status === 'success' ? 1 : 0)"
        - status === 'success' || effects.release >= effects.reserve

  - name: a parcel that never arrives is taken back, latest step first
    inputs: *small
    expect:
      error: {code: event_timeout}
      elapsed: 14d
      order: [reserve, charge, ship, recall, refund, release]

  - name: a large order waits for its approval
    inputs: &large {order: A7, customer: kim, cents: 90000}
    events: [{at: 2h, approve: consent, by: Ada}, *delivered]
    expect: {status: success, order: [tell, reserve, charge, ship]}

  - name: a rejected order costs nothing
    inputs: *large
    events: [{at: 2h, reject: consent}]
    expect: {error: {code: approval_rejected}, order: [tell]}
