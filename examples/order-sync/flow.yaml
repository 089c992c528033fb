name: order-sync
description: Copies a shop's orders into a database every night, page by page.
vars:
  shop: https://shop.example.com
triggers:
  - {schedule: "30 2 * * *", timezone: Europe/Berlin}
circuit_breaker: {failures: 3, cooldown: 6h}
steps:
  # The shop's cursors expire, so after a failure the whole copy starts again.
  - id: copy
    retry: {extra_attempts: 2, delay: 10m}
    scope:
      - id: pages
        loop:
          mode: while
          max_iterations: 1000
          stop_when: result.next === null
          steps:
            - id: page
              http:
                url: ${{ vars.shop }}/orders
                query:
                  after: ${{ previous?.next }}

            - id: store
              skip_if: nodes.page.output.body.orders.length === 0
              sql:
                database: ${{ secrets.WAREHOUSE }}
                execute: >-
                  insert into orders (id, cents) values (:id, :cents)
                  on conflict (id) do update set cents = excluded.cents
                each: ${{ nodes.page.output.body.orders }}
              idempotent: true

            - id: progress
              transform:
                next: ${{ nodes.page.output.body.next }}
                orders: ${{ (previous?.orders ?? 0) + nodes.page.output.body.orders.length }}

output:
  orders: ${{ nodes.copy.output.at(-1).orders }}
