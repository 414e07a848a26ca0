name: enrich-leads
connections:
  api: { url: 'http://127.0.0.1:8308', auth: { type: bearer, token: '{{ $secret.API_KEY }}' } }
nodes:
  - { name: Leads, type: readFile, config: { path: leads.csv } }
  - name: Each lead
    type: forEach
    config:
      sourceArray: '{{ $node["Leads"].result }}'
      concurrency: 4
      errorMode: continueWithRetry
      budget: { cost: '{{ $node["Ask"].result?.usage.tokens }}', limit: 10000 }
    body:
      - name: Company
        type: http
        config: { connection: api, url: '/companies/{{ $item.domain }}' }
        settings: { once: { key: '{{ $item.domain }}', for: 30d } }
      - name: Ask
        type: http
        config:
          connection: api
          method: POST
          url: /answers
          body: { input: '{{ $item.note }} They have {{ $node["Company"].result.staff }} staff.' }
      - name: Save
        type: writeFile
        config:
          path: out/leads.csv
          value: { id: '{{ $item.id }}', label: '{{ $node["Ask"].result.output }}' }
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { connection: api, method: POST, url: /alerts, body: '{{ $run }}' }
