name: crm-import
connections:
  crm:
    url: http://127.0.0.1:8302
    auth:
      type: oauth2
      tokenUrl: http://127.0.0.1:8302/token
      clientId: importer
      clientSecret: '{{ $secret.CRM }}'
nodes:
  - { name: Contacts, type: readFile, config: { path: contacts.csv } }
  - name: Each contact
    type: forEach
    config:
      sourceArray: '{{ $node["Contacts"].result }}'
      itemKey: '{{ $item.id }}'
      concurrency: 2 # With a bulk call in the body, this counts requests.
      errorMode: continueWithRetry
    body:
      - name: Create
        type: http
        config:
          connection: crm
          method: POST
          url: /contacts
          body: { records: '{{ $rows }}' }
          bulk:
            size: 20
            row: { key: '{{ $idempotencyKey }}', contact: '{{ $item }}' }
            result: '{{ $response.body.results[$rowIndex] }}'
            error: '{{ $response.body.results[$rowIndex]?.error }}'
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { method: POST, url: 'http://127.0.0.1:8302/alerts', body: '{{ $run }}' }
