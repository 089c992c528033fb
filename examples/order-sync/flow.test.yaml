flow: flow.yaml
secrets: {WAREHOUSE: "sqlite:///warehouse.db"}
mocks:
  page[0]: {output: {body: {next: b, orders: [{id: 1, cents: 500}, {id: 2, cents: 700}]}}}
  page[1]: &last {output: {body: {next: null, orders: [{id: 3, cents: 900}]}}}
  store: {output: {row_count: 1}}
cases:
  - name: it follows the cursor to the last page
    expect: {output: {orders: 3}, calls: {page: 2, store: 2}}

  - name: it waits as long as the shop asks
    mocks:
      page[1]: [{error: {code: http_request_failed, retryable: true, retry_after: 2m}}, *last]
    expect: {output: {orders: 3}, elapsed: 2m, calls: {copy: 1}}

  - name: an expired cursor starts the copy again
    mocks:
      page[1]: [{error: {code: http_request_failed, message: "410 Gone"}}, *last]
    expect: {output: {orders: 3}, elapsed: 10m, calls: {copy: 2, page: 4}}

  - name: a write whose outcome is unknown is simply repeated
    mocks:
      store[0]: [{lost: true}, {output: {row_count: 2}}]
    expect: {status: success, calls: {store: 3}}
