# Pushes each row of a CSV file to an API, retrying what is transient and sending an alert if rows are rejected.
# `npm start` runs it against the flaky API in api.mjs.
name: push-customers
nodes:
  - name: Customers
    type: readFile
    config: { path: customers.csv, types: { seats: number } }
  - name: Each customer
    type: forEach
    config:
      sourceArray: '{{ $node["Customers"].result }}'
      itemName: customer
      itemKey: '{{ $customer.id }}'
      concurrency: 8
      errorMode: continueWithRetry
      itemRetryConfig: { maxAttempts: 4, initialDelayMs: 100 }
    body:
      - name: Upsert
        type: http
        config:
          method: PUT
          url: '{{ $trigger.result.api }}/customers/{{ $customer.id }}'
          body: '{{ $customer }}'
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { method: POST, url: '{{ $trigger.result.api }}/alerts', body: '{{ $run }}' }
