# The flows of interfaces.py, which gives each a webhook, and the variables `site` and `database`.
name: order
steps:
  - id: total
    transform: ${{ inputs.lines.reduce((sum, line) => sum + line.cents * line.count, 0) }}
  - id: reserve
    sql:
      database: ${{ vars.database }}
      execute: insert into reservations values (:run, :cents)
    with: {run: "${{ run.id }}", cents: "${{ nodes.total.output }}"}
    undo:
      - id: release
        sql: {database: "${{ vars.database }}", execute: "delete from reservations where run = :run"}
        with: {run: "${{ run.id }}"}
  - id: charge
    http: {method: POST, url: "${{ vars.site }}/orders", json: {cents: "${{ nodes.total.output }}"}}
    timeout: 20s
    undo:
      - id: refund
        http: {method: POST, url: "${{ vars.site }}/orders", json: {refund: "${{ run.id }}"}}
  - id: invoice
    script: |
      def main(lines):
          return "\n".join(f"{line['count']} x {line['sku']}" for line in lines)
    with: {lines: "${{ inputs.lines }}"}
  - id: check
    if:
      when: inputs.country === 'nowhere'
      then:
        - {id: refuse, fail: {code: no_carrier, message: Nobody ships there.}}
  - id: ship
    http: {method: POST, url: "${{ vars.site }}/orders", json: {note: "${{ nodes.invoice.output }}"}}
output: ${{ nodes.ship.output.body.total }}
---
name: prices
steps:
  - id: taxed
    script: |
      def main(lines):
          return [line | {"gross": line["cents"] * 2} for line in lines]
    with: {lines: "${{ inputs.lines }}"}
---
name: sync
steps:
  - id: rows
    sql: {database: "${{ vars.database }}", query: "select * from contacts"}
  - id: each
    loop:
      items: ${{ nodes.rows.output }}
      mode: parallel
      at_once: 20
      steps:
        - id: push
          http: {method: PUT, url: "${{ vars.site }}/orders", json: "${{ item }}"}
output: ${{ nodes.each.output.length }}
