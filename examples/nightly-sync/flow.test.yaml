flow: flow.yaml
secrets: {CRM_SECRET: test-secret, WAREHOUSE: "sqlite:///warehouse.db", SMTP: "smtp://localhost"}
mocks:
  page: {output: {body: {next: null, ids: "${{ Array.from({length: 50}, (_, n) => n) }}"}}}
  fetch: &contact {output: {body: {email: kim@example.com}}}
  store: {output: {row_count: 1}}
  report: {output: {}}
cases:
  - name: a success has stored every row, and every run is reported once
    mocks:
      page[0]: {output: {body: {next: b, ids: [1]}}}
      page[1]: {output: {body: {next: null, ids: [2]}}}
    expect: {output: {copied: 2, bad: []}}
    explore:
      always:
        - status !== 'success' || (effects['store[0]'] > 0 && effects['store[1]'] > 0)
        - effects.report === 1

  - name: it keeps to five requests a second
    expect: {status: success, calls: {page: 1, fetch: 50}, elapsed: 10s}

  - name: it waits as long as the CRM asks
    mocks:
      page: {output: {body: {next: null, ids: [1]}}}
      fetch: [{error: {code: http_request_failed, retryable: true, retry_after: 2m}}, *contact]
    expect: {status: success, elapsed: 2m}

  - name: one bad row in fifty is tolerated
    mocks:
      store[7]: &bad {error: {code: sql_failed, message: NOT NULL constraint failed}}
    expect: {status: completed_with_errors, output: {copied: 49, bad: [7]}}

  - name: two are not, and the report says so
    mocks: {"store[7]": *bad, "store[8]": *bad}
    expect:
      error: {code: too_many_failures}
      sent: {report: {subject: The nightly sync did not finish}}
