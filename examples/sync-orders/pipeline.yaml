# Keeps a PostgreSQL table equal to a shop's orders. See README.md beside this file.
name: sync-orders

input:
  type: object
  properties:
    shop: { type: string, format: uri, default: 'http://127.0.0.1:8301' }

# The shop numbers its changes. This is the last one that has been dealt with.
state: { since: 0 }

triggers:
  - { type: schedule, cron: '* * * * *' }

nodes:
  - name: Table
    type: sql
    config:
      url: '{{ $secret.DATABASE_URL }}'
      query: |
        create table if not exists orders (
          id text primary key, version bigint not null, customer text not null, total numeric not null
        )

  - name: Changes
    type: http
    config:
      url: '{{ $trigger.result.shop }}/orders'
      query: { since: '{{ $state.since }}' }
      paginate:
        items: '{{ $response.body.orders }}'
        next: '{{ $response.body.next }}'
    settings: { retryOnFail: true }

  - name: Each order
    type: forEach
    config:
      sourceArray: '{{ $node["Changes"].result }}'
      itemKey: '{{ $item.id }}'
      # An order that changes while the pages are read is listed twice.
      onDuplicate: keepLast
      carryOver: true
      concurrency: 8
      errorMode: continueWithRetry
    body:
      - name: Check
        type: validate
        config:
          value: '{{ $item }}'
          schema:
            type: object
            required: [customerId, total]
            properties:
              total: { type: number, minimum: 0, multipleOf: 0.01 }

      - name: Customer
        type: http
        config: { url: '{{ $trigger.result.shop }}/customers/{{ $item.customerId }}' }

      - name: Save
        type: sql
        config:
          url: '{{ $secret.DATABASE_URL }}'
          # Safe to repeat after a crash, and an older version never overwrites a newer one.
          query: |
            insert into orders values ($1, $2, $3, $4)
            on conflict (id) do update
              set version = excluded.version, customer = excluded.customer, total = excluded.total
              where excluded.version > orders.version
          params:
            [
              '{{ $item.id }}',
              '{{ $item.version }}',
              '{{ $node["Customer"].result.name }}',
              '{{ $item.total }}',
            ]

  - name: Mark
    type: setState
    config:
      values:
        since: '{{ max(pluck($node["Changes"].result, "version")) ?? $state.since }}'
