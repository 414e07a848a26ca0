# Prices every account, waits for an approval, then charges and mails. See README.md beside this file.
name: billing

input:
  type: object
  required: [month]
  properties:
    month: { type: string, pattern: '^\d{4}-\d{2}$' }

connections:
  payments: { url: 'http://127.0.0.1:8303' }
  mail: { url: 'http://127.0.0.1:8303' }

nodes:
  - name: Accounts
    type: readFile
    config: { path: accounts.csv, types: { seats: number, centsPerSeat: number } }

  # Nothing is sent yet. One bad row, or an account listed twice, fails the run.
  - name: Each account
    type: forEach
    config:
      sourceArray: '{{ $node["Accounts"].result }}'
      itemKey: '{{ $item.account }}'
      onDuplicate: fail
    body:
      - name: Check
        type: validate
        config:
          value: '{{ $item }}'
          schema:
            type: object
            required: [email, seats, centsPerSeat]
            properties:
              email: { type: string, format: email }
              seats: { type: integer, minimum: 1 }
              centsPerSeat: { type: integer, minimum: 1 }

      - name: Invoices
        type: buildArray
        config:
          value:
            account: '{{ $item.account }}'
            email: '{{ $item.email }}'
            cents: '{{ $item.seats * $item.centsPerSeat }}'

  - name: Sign-off
    type: approval
    after: { node: Each account, on: success }
    config:
      show:
        month: '{{ $trigger.result.month }}'
        invoices: '{{ len($node["Invoices"].result) }}'
        cents: '{{ sum($node["Invoices"].result, .cents) }}'

  - name: Each invoice
    type: forEach
    config:
      sourceArray: '{{ $node["Invoices"].result }}'
      itemKey: '{{ $item.account }}'
      concurrency: 2
      errorMode: continueWithRetry
    body:
      - name: Charge
        type: http
        config:
          connection: payments
          method: POST
          url: /charges
          body:
            account: '{{ $item.account }}'
            month: '{{ $trigger.result.month }}'
            cents: '{{ $item.cents }}'

      - name: Mail
        type: http
        config:
          connection: mail
          method: POST
          url: /mails
          body:
            account: '{{ $item.account }}'
            to: '{{ $item.email }}'
            text: 'Your payment for {{ $trigger.result.month }} has the reference {{ $node["Charge"].result.id }}.'
        # This provider ignores keys, so not even the retry policy may send a mail again.
        settings: { repeat: never }

      - name: Ledger
        type: writeFile
        config:
          path: 'out/ledger-{{ $trigger.result.month }}.csv'
          value:
            account: '{{ $item.account }}'
            cents: '{{ $item.cents }}'
            charge: '{{ $node["Charge"].result.id }}'
            approvedBy: '{{ $node["Sign-off"].result?.by }}'
