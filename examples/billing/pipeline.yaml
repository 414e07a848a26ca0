name: billing
connections:
  api: { url: 'http://127.0.0.1:8303' }
nodes:
  - { name: Invoices, type: readFile, config: { path: invoices.csv, types: { cents: number } } }
  - name: Sign-off
    type: approval
    config:
      show:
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
        config: { connection: api, method: POST, url: /charges, body: '{{ $item }}' }
      - name: Mail
        type: http
        config:
          connection: api
          method: POST
          url: /mails
          body:
            account: '{{ $item.account }}'
            to: '{{ $item.email }}'
            text: 'Your payment has the reference {{ $node["Charge"].result.id }}.'
        # This provider ignores keys, so not even the retry policy may send a mail again.
        settings: { repeat: never }
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { connection: api, method: POST, url: /alerts, body: '{{ $run }}' }
