# Pushes each row of a CSV file to an API, retrying what is transient and writing what is rejected to a file.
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

  - name: Rejects
    type: writeFile
    config:
      path: rejects.csv
      value: '{{ map($node["End Each customer"].errors ?? [], merge(.item, {index: .index, error: .error})) }}'
      columns: [id, company, email, seats, index, error]

  - name: Summary
    type: set
    config:
      value:
        pushed: '{{ $node["End Each customer"].successCount }}'
        rejected: '{{ $node["Rejects"].result.count }}'
