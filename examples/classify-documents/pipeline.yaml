# Has a model label each document, within a budget of tokens. See README.md beside this file.
name: classify-documents

input:
  type: object
  properties:
    tokens: { type: integer, minimum: 1, default: 600 }

vars:
  labels: [complaint, invoice, order]

connections:
  model:
    url: http://127.0.0.1:8304
    auth: { type: bearer, token: '{{ $secret.MODEL_KEY }}' }
    rateLimit: { perMinute: 1200 }

nodes:
  - name: Documents
    type: readFile
    config: { path: documents.jsonl }

  - name: Each document
    type: forEach
    config:
      sourceArray: '{{ $node["Documents"].result }}'
      itemKey: '{{ $item.id }}'
      concurrency: 4
      errorMode: continueWithRetry
      budget:
        # An answer costs also if Check then refuses it. A request that failed has no result.
        cost: '{{ $node["Ask"].result?.usage.tokens }}'
        limit: '{{ $trigger.result.tokens }}'
    body:
      - name: Ask
        type: http
        config:
          connection: model
          method: POST
          url: /answers
          body:
            document: '{{ $item.id }}'
            instructions: 'Answer with one of: {{ join($vars.labels, ", ") }}'
            input: '{{ $item.text }}'
        # No retry pays again for an answer that has come.
        settings: { repeat: untilDone, timeout: 1m }

      - name: Check
        type: validate
        config:
          value: { id: '{{ $item.id }}', label: '{{ lower(trim($node["Ask"].result.output)) }}' }
          schema:
            type: object
            properties:
              label: { enum: '{{ $vars.labels }}' }

      - name: Labels
        type: writeFile
        config: { path: out/labels.csv, value: '{{ $node["Check"].result }}' }
