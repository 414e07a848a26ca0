# Reserves, charges and ships the orders that a webhook brings. See README.md beside this file.
name: fulfil-orders

triggers:
  - type: webhook
    path: /orders
    verify: { header: x-signature, secret: '{{ $secret.HOOK }}' }
    # An event that is delivered twice starts one run.
    runId: 'orders-{{ $request.body.eventId }}'

input:
  type: object
  required: [eventId, orders]
  properties:
    eventId: { type: string }
    orders:
      type: array
      items: { type: object, required: [id, customer, postcode, cents, lines] }

connections:
  warehouse: { url: 'http://127.0.0.1:8305' }
  payments: { url: 'http://127.0.0.1:8305' }
  carrier: { url: 'http://127.0.0.1:8305' }

nodes:
  - name: Each order
    type: forEach
    config:
      sourceArray: '{{ $trigger.result.orders }}'
      itemName: order
      itemKey: '{{ $order.id }}'
      concurrency: 2
      errorMode: continueWithRetry
    body:
      - name: Each line
        type: forEach
        config: { sourceArray: '{{ $order.lines }}', itemName: line }
        body:
          - name: Reserve
            type: http
            config:
              connection: warehouse
              method: POST
              url: /holds
              body: { order: '{{ $order.id }}', sku: '{{ $line.sku }}', quantity: '{{ $line.quantity }}' }
            undo:
              - name: Release
                type: http
                config:
                  { connection: warehouse, method: DELETE, url: '/holds/{{ $node["Reserve"].result.id }}' }

      - name: Charge
        type: http
        config:
          connection: payments
          method: POST
          url: /charges
          body: { order: '{{ $order.id }}', customer: '{{ $order.customer }}', cents: '{{ $order.cents }}' }
        undo:
          - name: Refund
            type: http
            config:
              connection: payments
              method: POST
              url: /refunds
              body: { charge: '{{ $node["Charge"].result.id }}' }

      # Last, since a parcel cannot be taken back.
      - name: Ship
        type: http
        config:
          connection: carrier
          method: POST
          url: /parcels
          body: { order: '{{ $order.id }}', postcode: '{{ $order.postcode }}' }
