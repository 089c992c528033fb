flow: flow.yaml
secrets: {BILLING_DB: "sqlite:///billing.db", SMTP: "smtp://127.0.0.1"}
mocks:
  overdue:
    output:
      row_count: 2
      rows:
        - {number: 101, name: Ada, email: ada@example.com}
        - {number: 102, name: Bo, email: bo@example.com}
  remind: {output: {accepted: ["${{ item.email }}"]}}
cases:
  - name: everyone gets a reminder
    expect: {status: success, output: {sent: 2, unsent: []}}

  - name: nothing is overdue
    mocks: {overdue: {output: {row_count: 0, rows: []}}}
    expect: {status: skipped, calls: {remind: 0}}

  - name: one address is refused
    mocks:
      remind[0]: {error: {code: email_failed, effect: none}}
    expect: {status: completed_with_errors, output: {sent: 1, unsent: [101]}}

  - name: a mail that may have left waits for a person
    mocks:
      remind[0]: {lost: true}
    expect:
      status: outcome_unknown
      calls: {remind: 2}
      steps: {"remind[1]": success}
