# Pushes each row of a CSV file to an API, retrying what is transient and listing what is rejected.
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

  - name: Summary
    type: set
    config:
      value:
        pushed: '{{ $node["End Each customer"]._metadata.successCount }}'
        rejected: '{{ map($node["End Each customer"]._metadata.errors ?? [], #.item.id) }}'
