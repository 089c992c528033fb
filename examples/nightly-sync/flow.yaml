name: nightly-sync
description: Copies the contacts that changed since the last success from a CRM, and mails a report.
vars:
  crm: https://crm.example.com
triggers:
  - {schedule: "30 2 * * *", timezone: Europe/Berlin}
concurrency: {overflow: skip}
circuit_breaker: {failures: 3, cooldown: 6h}

steps:
  - id: pages
    loop:
      mode: while
      max_iterations: 1000
      stop_when: result.body.next === null
      steps:
        - id: page
          http:
            url: ${{ vars.crm }}/changes
            query:
              since: ${{ run.last_success?.started_at }}
              after: ${{ previous?.body.next }}
            auth:
              oauth2:
                token_url: ${{ vars.crm }}/oauth/token
                client_id: nightly-sync
                client_secret: ${{ secrets.CRM_SECRET }}
          rate_limit: {key: crm, max: 5, per: 1s}

  - id: changed
    transform: ${{ nodes.pages.output.flatMap(page => page.body.ids) }}

  # With more bad rows than this the run fails, and the next one starts from the same time.
  - id: rows
    loop:
      items: ${{ nodes.changed.output }}
      mode: parallel
      tolerate: 2%
      steps:
        - id: fetch
          http:
            url: ${{ vars.crm }}/contacts/${{ item }}
            auth:
              oauth2:
                token_url: ${{ vars.crm }}/oauth/token
                client_id: nightly-sync
                client_secret: ${{ secrets.CRM_SECRET }}
          rate_limit: {key: crm, max: 5, per: 1s}

        - id: store
          sql:
            database: ${{ secrets.WAREHOUSE }}
            execute: >-
              insert into contacts (id, email) values (:id, :email)
              on conflict (id) do update set email = excluded.email
          with:
            id: ${{ item }}
            email: ${{ nodes.fetch.output.body.email }}
          idempotent: true

  - id: summary
    transform:
      copied: ${{ nodes.rows.output.filter(row => !row.error).length }}
      bad: ${{ nodes.changed.output.filter((id, index) => nodes.rows.output[index].error) }}

finally:
  - id: report
    email:
      server: ${{ secrets.SMTP }}
      from: sync@example.com
      to: data@example.com
      subject: "The nightly sync ${{ nodes.summary.output ? 'is done' : 'did not finish' }}"
      text: ${{ error?.message ?? JSON.stringify(nodes.summary.output) }}
    retry: {extra_attempts: 2, delay: 1m}
