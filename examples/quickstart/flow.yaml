name: quickstart
description: Totals today's orders from a shop whose service is having a bad day.
inputs:
  shop: {type: string, description: The URL of the shop's service.}
steps:
  # The service answers 503 twice before it works.
  - id: orders
    http:
      url: ${{ inputs.shop }}/orders
    retry: {extra_attempts: 3, delay: 1s, backoff: exponential}

  # Slow, so its result is kept. The next run has the same orders, and takes it from the cache.
  - id: total
    script: |
      import time

      def main(orders):
          print(f"adding up {len(orders)} orders")
          time.sleep(1)
          return sum(order["cents"] for order in orders)
    with:
      orders: ${{ nodes.orders.output.body }}
    cache: 1d

  # Not needed today.
  - id: audit
    skip_if: nodes.total.output < 100000
    http:
      method: POST
      url: ${{ inputs.shop }}/audits

  # This one fails. A POST is not safe to repeat, so it is tried once, and the flow goes on.
  - id: announce
    http:
      method: POST
      url: ${{ inputs.shop }}/chat
      json:
        text: Sold ${{ nodes.total.output }} cents today
    continue_on_error: true

output:
  orders: ${{ nodes.orders.output.body.length }}
  cents: ${{ nodes.total.output }}
