name: refund
description: Refunds an order once, with a person's approval if the sum is large.
inputs:
  order: {type: string}
  cents: {type: integer}
vars:
  payments: https://payments.example.com
  chat: https://chat.example.com
steps:
  - id: large
    if:
      when: inputs.cents > 10000
      then:
        - id: consent
          approval:
            message: Refund ${{ inputs.cents }} cents on order ${{ inputs.order }}?
            timeout: 3d
          on_error:
            - id: declined
              transform: {refunded: false, why: "${{ error.code }}"}

  - id: refund
    http:
      method: POST
      url: ${{ vars.payments }}/refunds
      headers:
        authorization: Bearer ${{ secrets.PAYMENTS_KEY }}
      json:
        order: ${{ inputs.order }}
        cents: ${{ inputs.cents }}
    timeout: 20s
    risk: high
    # If no answer comes, ask the service instead of paying twice.
    recovery:
      ask:
        id: lookUp
        http:
          url: ${{ vars.payments }}/orders/${{ inputs.order }}
          headers:
            authorization: Bearer ${{ secrets.PAYMENTS_KEY }}
      took_effect: result.body.refunded

output: {refunded: true}

on_error:
  - id: alert
    http:
      method: POST
      url: ${{ vars.chat }}/messages
      json:
        text: "The refund of order ${{ inputs.order }} failed: ${{ error.message }}"
