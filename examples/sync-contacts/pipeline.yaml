name: sync-contacts
connections:
  crm: { url: 'http://127.0.0.1:8304' }
nodes:
  - { name: Export, type: readFile, config: { path: contacts.csv } }
  - name: Each contact
    type: forEach
    config:
      sourceArray: '{{ $node["Export"].result }}'
      itemKey: '{{ $item.email }}'
      remember: true
      errorMode: continue
    body:
      - name: Create
        type: http
        when: '{{ $previous == null }}'
        config: { connection: crm, method: POST, url: /contacts, body: '{{ $item }}' }
      - name: Update
        type: http
        when: '{{ $previous != null }}'
        config:
          connection: crm
          method: PUT
          url: '/contacts/{{ $previous.results.Create.id }}'
          body: '{{ $item }}'
    onRemoved:
      - name: Archive
        type: http
        config: { connection: crm, method: DELETE, url: '/contacts/{{ $previous.results.Create.id }}' }
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { connection: crm, method: POST, url: /alerts, body: '{{ $run }}' }
