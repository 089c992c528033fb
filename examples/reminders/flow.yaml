name: remind-overdue
description: Mails everyone whose invoice is overdue. One bad address does not stop the rest.
inputs:
  days: {type: integer, default: 30, description: How old an invoice has to be.}
steps:
  - id: overdue
    sql:
      database: ${{ secrets.BILLING_DB }}
      query: select number, name, email from invoices where not paid and age > :days order by number
    with:
      days: ${{ inputs.days }}
    stop_if: {when: result.row_count === 0, as: skipped}

  - id: each
    loop:
      items: ${{ nodes.overdue.output }}
      mode: parallel
      at_once: 5
      steps:
        # A mail that may have left is never sent again, whatever `retry` says.
        - id: remind
          email:
            server: ${{ secrets.SMTP }}
            from: billing@example.com
            to: ${{ item.email }}
            subject: Invoice ${{ item.number }} is overdue
            text: Hello ${{ item.name }}, invoice ${{ item.number }} is still open.
          retry: {extra_attempts: 2, delay: 1s}
          continue_on_error: true

        - id: outcome
          transform:
            invoice: ${{ item.number }}
            sent: ${{ nodes.remind.output.error === undefined }}

output:
  sent: ${{ nodes.each.output.filter(each => each.sent).length }}
  unsent: ${{ nodes.each.output.filter(each => !each.sent).map(each => each.invoice) }}
