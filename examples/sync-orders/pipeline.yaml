name: sync-orders
triggers:
  - { type: schedule, cron: '* * * * *' }
state: { since: 0 } # The shop numbers its changes. This is the last one that has been dealt with.
nodes:
  - name: Changes
    type: http
    config:
      url: 'http://127.0.0.1:8301/orders?since={{ $state.since }}'
      paginate: { items: '{{ $response.body.orders }}', next: '{{ $response.body.next }}' }
  - name: Each order
    type: forEach
    config:
      sourceArray: '{{ $node["Changes"].result }}'
      itemKey: '{{ $item.id }}'
      onDuplicate: keepLast # An order that changes while the pages are read is listed twice.
      carryOver: true
      errorMode: continueWithRetry
    body:
      - name: Save
        type: sql
        config:
          url: '{{ $secret.DATABASE_URL }}'
          query: |
            insert into orders values ($1, $2, $3, $4)
            on conflict (id) do update
              set version = excluded.version, customer = excluded.customer, total = excluded.total
              where excluded.version > orders.version
          params: ['{{ $item.id }}', '{{ $item.version }}', '{{ $item.customerId }}', '{{ $item.total }}']
  - name: Mark
    type: setState
    config:
      values: { since: '{{ max(pluck($node["Changes"].result, "version")) ?? $state.since }}' }
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { method: POST, url: 'http://127.0.0.1:8301/alerts', body: '{{ $run }}' }
