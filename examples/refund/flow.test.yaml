flow: flow.yaml
secrets: {PAYMENTS_KEY: test-key}
mocks:
  refund: {output: {status: 201}}
cases:
  - name: a small refund needs nobody
    inputs: &small {order: A7, cents: 500}
    expect: {output: {refunded: true}, steps: {consent: not_run}}

  - name: a large one waits for its approval
    inputs: &large {order: A7, cents: 50000}
    events: [{at: 2h, approve: consent, by: Ada}]
    expect: {output: {refunded: true}, elapsed: 2h}

  - name: nothing is paid if nobody answers
    inputs: *large
    expect: {output: {refunded: false, why: approval_timeout}, elapsed: 3d, calls: {refund: 0}}

  - name: the answer is lost, and the service says that it has paid
    inputs: *small
    mocks:
      refund: {output: {status: 201}, takes: 1m}
      lookUp: {output: {body: {refunded: true}}}
    expect: {status: success, calls: {refund: 1}}

  - name: the request is lost, and is sent again
    inputs: *small
    mocks:
      refund: [{lost: true}, {output: {status: 201}}]
      lookUp: {output: {body: {refunded: false}}}
    expect: {status: success, calls: {refund: 2}}

  - name: a refusal alerts the team
    inputs: *small
    mocks:
      refund: {error: {code: http_request_failed, message: "402 Payment Required"}}
      alert: {output: {status: 200}}
    expect: {status: failed, error: {stepId: refund}, calls: {refund: 1, alert: 1}}
