name: fulfil-orders
triggers:
  - type: webhook
    path: /orders
    verify: { header: x-signature, secret: '{{ $secret.HOOK }}' }
    runId: 'orders-{{ $request.body.eventId }}' # An event that is delivered twice starts one run.
connections:
  api: { url: 'http://127.0.0.1:8305' }
nodes:
  - name: Each order
    type: forEach
    config:
      sourceArray: '{{ $trigger.result.orders }}'
      itemKey: '{{ $item.id }}'
      errorMode: continueWithRetry
    body:
      - name: Reserve
        type: http
        config: { connection: api, method: POST, url: /holds, body: '{{ $item }}' }
        undo:
          - name: Release
            type: http
            config: { connection: api, method: DELETE, url: '/holds/{{ $node["Reserve"].result.id }}' }
      - name: Charge
        type: http
        config: { connection: api, method: POST, url: /charges, body: '{{ $item }}' }
        undo:
          - name: Refund
            type: http
            config: { connection: api, method: POST, url: '/refunds/{{ $node["Charge"].result.id }}' }
      - name: Ship
        type: http
        config: { connection: api, method: POST, url: /parcels, body: '{{ $item }}' }
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { connection: api, method: POST, url: /alerts, body: '{{ $run }}' }
