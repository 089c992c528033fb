name: order
description: Reserves, charges and ships an order, and takes it all back if no parcel arrives.
inputs:
  order: {type: string}
  customer: {type: string}
  cents: {type: integer}
vars:
  stock: https://stock.example.com
  payments: https://payments.example.com
  carrier: https://carrier.example.com
labels:
  order: ${{ inputs.order }}
triggers:
  - webhook: checkout
    secret: ${{ secrets.STRIPE_HOOK }}
    verify: stripe
    when: body.type === 'checkout.session.completed'
    inputs:
      order: ${{ body.data.object.client_reference_id }}
      customer: ${{ body.data.object.customer }}
      cents: ${{ body.data.object.amount_total }}
  - webhook: carrier
    secret: ${{ secrets.CARRIER_HOOK }}
    send: {event: delivered, key: "${{ body.order }}"}

# A customer's orders go one at a time, in the order in which they came.
concurrency: {key: "${{ inputs.customer }}"}

steps:
  - id: large
    if:
      when: inputs.cents > 50000
      then:
        - id: consent
          approval:
            message: Accept order ${{ inputs.order }} of ${{ inputs.cents }} cents?
            timeout: 3d

  # The stock service knows a repeat by its key, so a failure or a lost answer is retried.
  - id: reserve
    http:
      method: POST
      url: ${{ vars.stock }}/reservations/${{ inputs.order }}
      headers: {Idempotency-Key: "${{ step.key }}"}
    idempotent: true
    undo:
      - id: release
        http:
          method: DELETE
          url: ${{ vars.stock }}/reservations/${{ inputs.order }}

  # The payment service takes no key. If its answer is lost, the flow asks what happened.
  - id: charge
    http:
      method: POST
      url: ${{ vars.payments }}/charges/${{ inputs.order }}
      headers: {Authorization: "Bearer ${{ secrets.PAYMENTS_KEY }}"}
      json: {customer: "${{ inputs.customer }}", cents: "${{ inputs.cents }}"}
    timeout: 20s
    recovery:
      ask:
        id: lookUp
        http:
          url: ${{ vars.payments }}/balances/${{ inputs.order }}
          headers: {Authorization: "Bearer ${{ secrets.PAYMENTS_KEY }}"}
      took_effect: result.body.paid
    undo:
      - id: refund
        http:
          method: POST
          url: ${{ vars.payments }}/refunds/${{ inputs.order }}
          headers: {Authorization: "Bearer ${{ secrets.PAYMENTS_KEY }}"}

  # The carrier offers neither. If its answer is lost, a person decides.
  - id: ship
    http:
      method: POST
      url: ${{ vars.carrier }}/parcels/${{ inputs.order }}
    undo:
      - id: recall
        http:
          method: POST
          url: ${{ vars.carrier }}/recalls/${{ inputs.order }}

  - id: arrival
    wait_for: {event: delivered, key: "${{ inputs.order }}", timeout: 14d}

output:
  signed_by: ${{ nodes.arrival.output.signed_by }}

on_needs_person:
  - id: tell
    email:
      server: ${{ secrets.SMTP }}
      from: orders@example.com
      to: sales@example.com
      subject: Order ${{ inputs.order }} needs you
      text: "${{ need.message }}\n\n${{ need.url }}"
