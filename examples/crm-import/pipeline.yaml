# Imports a CSV file into a CRM, 20 rows to a request. See README.md beside this file.
name: crm-import

connections:
  crm:
    url: http://127.0.0.1:8302
    auth:
      type: oauth2
      tokenUrl: http://127.0.0.1:8302/token
      clientId: importer
      clientSecret: '{{ $secret.CRM }}'
    rateLimit: { perSecond: 5 }

nodes:
  - name: Contacts
    type: readFile
    config: { path: contacts.csv, types: { consent: boolean } }

  - name: Each contact
    type: forEach
    config:
      sourceArray: '{{ $node["Contacts"].result }}'
      itemKey: '{{ $item.id }}'
      onDuplicate: keepLast
      # With a bulk call in the body, this counts requests.
      concurrency: 2
      errorMode: continueWithRetry
    body:
      - name: No consent
        type: skip
        when: '{{ $item.consent != true }}'
        config: { reason: no consent }

      - name: Check
        type: validate
        config:
          value: '{{ $item }}'
          schema:
            type: object
            required: [company, email, country]
            properties:
              email: { type: string, format: email }

      - name: Create
        type: http
        config:
          connection: crm
          method: POST
          url: /contacts
          body: { records: '{{ $rows }}' }
          bulk:
            size: 20
            row:
              key: '{{ $idempotencyKey }}'
              id: '{{ $item.id }}'
              company: '{{ $item.company }}'
              email: '{{ $item.email }}'
              country: '{{ $item.country }}'
            result: '{{ $response.body.results[$rowIndex] }}'
            error: '{{ $response.body.results[$rowIndex]?.error }}'

      - name: Ids
        type: writeFile
        config:
          path: out/crm-ids.csv
          value: { id: '{{ $item.id }}', crmId: '{{ $node["Create"].result.crmId }}' }
